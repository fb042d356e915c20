"""What is particular to web sites."""

import gzip
import time
from datetime import UTC, datetime

import pytest

from harness import Reply, Upstream
from origins import urlset


def page(text, **headers):
    return Reply(f"<p>{text}</p>".encode(), headers={"content-type": "text/html", **headers})


def moved(target):
    return Reply(status=302, headers={"location": target})


class Web(Upstream):
    def __init__(self):
        super().__init__(lambda request: self.pages.get(request.path) or Reply(status=404))
        self.pages = {}

    def publish(self, pages, dates=None, at="/sitemap.xml"):
        links = {f"{self.url}{path}": (dates or {}).get(path) for path in pages}
        self.pages |= pages | {at: Reply(urlset(links))}

    def asked(self):
        return sorted(
            it.path for it in self.requests if "sitemap" not in it.path and it.path != "/robots.txt"
        )


@pytest.fixture
def web():
    with Web() as web:
        yield web


def test_a_page_is_named_by_its_path_and_read_as_its_content_type_says(docs, web):
    latin = Reply(
        "<p>Škoda žije</p>".encode("iso-8859-2"), headers={"content-type": "text/html; charset=latin2"}
    )
    web.publish(
        {
            "/": page("Home."),
            "/guide/": page("Guide."),
            "/guide/intro": page("Intro."),
            "/view.php?id=1&x=2": page("One."),
            "/README.md": page("Rendered."),
            "/cars": latin,
        }
    )
    docs.sync(web.url)
    assert docs.texts() == {
        "index.html": "Home.",
        "guide/index.html": "Guide.",
        "guide/intro": "Intro.",
        "view.php?id=1&x=2": "One.",
        "README.md": "Rendered.",
        "cars": "Škoda žije",
    }
    # With nothing to ask by, they are compared once they are here.
    assert docs.sync(web.url) == {"unchanged": 6}


def test_lastmod_saves_the_request_unless_it_is_only_todays_date(docs, web):
    dates = {"/a": "2024-03-01", "/b": "2024-03-01T09:00:00Z", "/today": str(datetime.now(UTC).date())}
    web.publish({path: page("Old.") for path in dates}, dates)
    docs.sync(web.url)
    web.requests.clear()
    dates["/b"] = "2024-03-02T09:00:00Z"
    web.publish({path: page("New.") for path in dates}, dates)
    assert (docs.sync(web.url), web.asked()) == ({"updated": 2, "unchanged": 1}, ["/b", "/today"])
    assert docs.passages()["b"]["date"] == "2024-03-02"


def test_last_modified_is_sent_back(docs, web):
    date = "Fri, 01 Mar 2024 12:00:00 GMT"
    web.publish({"/a": page("A.", **{"last-modified": date})})
    docs.sync(web.url)
    web.pages["/a"] = Reply(status=304)
    assert docs.sync(web.url) == {"unchanged": 1}
    assert web.requests[-1].headers["if-modified-since"] == date


def test_robots_txt_is_obeyed_also_across_redirects_and_after_it_changes(docs, web):
    web.publish({"/a": page("A."), "/b": page("B."), "/private/c": page("C.")})
    assert docs.sync(web.url) == {"added": 3}
    web.pages["/robots.txt"] = Reply(
        b"User-agent: *\nDisallow: /\n\nUser-agent: llmgw-kb\nDisallow: /private"
    )
    web.pages["/b"] = moved("/private/c")
    web.requests.clear()
    assert docs.sync(web.url, fails=True) == {"unchanged": 1, "removed": 1, "skipped": 1, "failed": 1}
    assert (web.asked(), list(docs.texts())) == (["/a", "/b"], ["a", "b"])
    assert {it.headers["user-agent"].split("/")[0] for it in web.requests} == {"llmgw-kb"}

    for robots in (Reply(status=500), Reply(b"User-agent: *\nDisallow: /")):
        web.pages["/robots.txt"] = robots
        web.requests.clear()
        assert docs.sync(web.url, "--force", fails=True) == {}
        assert "robots.txt" in docs.said and {it.path for it in web.requests} == {"/robots.txt"}


def test_a_crawl_delay_keeps_requests_apart(docs, web):
    web.publish({f"/{n}": page(f"Page {n}.") for n in range(4)})
    web.pages["/robots.txt"] = Reply(b"User-agent: *\nCrawl-delay: 0.3")
    began = time.monotonic()
    docs.sync(web.url)
    assert time.monotonic() - began >= 5 * 0.3


def test_no_request_leaves_the_site(docs, web):
    with Upstream(lambda _: page("Elsewhere.")) as other:
        pages = {"/in": moved("/here"), "/out": moved(f"{other.url}/a"), "/loop": moved("/loop")}
        links = dict.fromkeys([*(web.url + path for path in pages), f"{other.url}/listed"])
        web.pages = pages | {"/here": page("Here."), "/sitemap.xml": Reply(urlset(links))}
        web.pages["/robots.txt"] = Reply(f"Sitemap: {other.url}/sitemap.xml".encode())
        assert docs.sync(web.url, fails=True) == {"added": 1, "skipped": 1, "failed": 2}
        assert f"s/out: it redirects to {other.url}/a, which is not on {web.url}" in docs.said
        for path, reply, cause in [
            ("/sitemap.xml", Reply(urlset({f"{other.url}/a": None})), "give that address"),
            (
                "/sitemap.xml",
                Reply(urlset({f"{other.url}/a.xml": None}, "sitemap", "sitemapindex")),
                "not on",
            ),
            ("/sitemap.xml", moved(f"{other.url}/sitemap.xml"), "not on"),
            ("/robots.txt", moved(f"{other.url}/robots.txt"), "not on"),
        ]:
            web.pages[path] = reply
            assert docs.sync(web.url, "--force", fails=True) == {}
            assert cause in docs.said
        assert (other.started, docs.texts()) == ([], {"in": "Here."})


def test_an_address_with_a_path_takes_the_pages_below_it_by_the_nearest_sitemap(docs, web):
    web.publish({"/docs/a": page("A."), "/docs-old/b": page("B.")})
    docs.sync(f"{web.url}/docs/")
    assert list(docs.texts()) == ["docs/a"]
    web.publish({"/docs/a": page("A."), "/docs/c": page("C.")}, at="/docs/sitemap.xml")
    docs.sync(f"{web.url}/docs/")
    assert list(docs.texts()) == ["docs/a", "docs/c"]


def test_a_sitemap_may_be_packed_and_may_list_itself(docs, web):
    web.publish({"/a": page("A.")})
    index = urlset({f"{web.url}/all.xml.gz": None, f"{web.url}/sitemap.xml": None}, "sitemap", "sitemapindex")
    web.pages["/all.xml.gz"] = Reply(gzip.compress(index))
    assert docs.sync(f"{web.url}/all.xml.gz") == {"added": 1}
    web.pages["/all.xml.gz"] = page("Please sign in.")
    assert docs.sync(f"{web.url}/all.xml.gz", "--force", fails=True) == {}
    assert "it is not a sitemap" in docs.said


def test_a_page_that_is_missing_too_large_or_cut_off_keeps_its_document(docs, web):
    web.publish({path: page("Old.") for path in ("/missing", "/large", "/cut")})
    docs.sync(web.url)
    web.pages["/missing"] = Reply(status=404)
    web.pages["/large"] = Reply(
        chunks=(b"x" * 2**20 for _ in range(80)), headers={"content-type": "text/html"}
    )
    web.pages["/cut"] = Reply(
        raw=b"HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: 99\r\n\r\n<p>Ha"
    )
    assert docs.sync(web.url, fails=True) == {"failed": 3}
    assert all(cause in docs.said for cause in ("404", "64 MiB", "broke off"))
    assert set(docs.texts().values()) == {"Old."}


def test_a_site_that_keeps_failing_is_left_alone(docs, web):
    web.publish({f"/{n}": Reply(status=503, headers={"retry-after": "0"}) for n in range(200)})
    docs.sync(web.url, fails=True)
    assert "times in a row" in docs.said and len(web.asked()) < 50
