"""A real Git server, a real S3 server and a web server, each of which a test can fill, watch and break."""

import hashlib
import json
import os
import secrets
import shutil
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from urllib.parse import quote, unquote, urlsplit
from xml.sax.saxutils import escape

import httpx

import tool
from harness import Reply, Upstream, wait_for
from harness.kb import write_files
from harness.ports import free_port

PASSWORD = "pass/w0rd@of#the-tests"
LOGIN = f"reader:{quote(PASSWORD, safe='')}@"
BASIC = "Basic " + b64encode(f"reader:{PASSWORD}".encode()).decode()
S3_KEY = "the-reader"
CHALLENGE = Reply(status=401, headers={"www-authenticate": 'Basic realm="tests"'})


class Origin(Upstream):
    """`fault` may answer a request in place of the server. `publish` makes it hold exactly these files."""

    def __init__(self):
        super().__init__(lambda request: self.fault(request) or self.serve(request))
        self.fault, self.files = lambda _: None, {}


class Repository(Origin):
    """`git http-backend` behind a password. The files are in docs/ on the branch `live`."""

    def __init__(self, folder, cache):
        super().__init__()
        self.folder, self.cache = folder / "handbook.git", cache
        write_files(self.folder, {"outside.md": "Outside the folder."})
        self.git("init", "-b", "main")
        self.git("config", "uploadpack.allowFilter", "true")
        self.commit()
        self.git("switch", "-c", "live")
        self.address = f"git+http://{LOGIN}127.0.0.1:{self.port}/handbook.git#live:docs"

    def git(self, *arguments, **env):
        command = [
            "git",
            "-C",
            self.folder,
            "-c",
            "user.name=T",
            "-c",
            "user.email=t@example.com",
            *arguments,
        ]
        return subprocess.run(command, env=os.environ | env, check=True, capture_output=True).stdout

    def commit(self, date="2024-03-01T12:00:00Z"):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "Change", GIT_COMMITTER_DATE=date)

    def publish(self, files, **when):
        shutil.rmtree(self.folder / "docs", ignore_errors=True)
        write_files(self.folder / "docs", files)
        self.commit(**when)
        self.files = files

    def serve(self, request):
        if request.headers["authorization"] != BASIC:
            return CHALLENGE
        url = urlsplit(request.path)
        env = {
            "GIT_PROJECT_ROOT": str(self.folder.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=os.environ | env, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().lower().splitlines())
        return Reply(body, int(headers.pop("status", "200")[:3]), headers)

    def url_of(self, name):
        return f"{self.url}/handbook/blob/live/docs/{quote(name)}"

    def forget_downloads(self):
        """As a CronJob's new pod does."""
        shutil.rmtree(self.cache, ignore_errors=True)

    def downloads(self):
        [copy] = self.cache.glob("llmgw/git/*")
        listed = self.git("--git-dir", copy, "cat-file", "--batch-all-objects", "--batch-check").decode()
        tree = [
            line.split(None, 3) for line in self.git("ls-tree", "-rz", "live").decode().split("\0") if line
        ]
        names = {blob: path.removeprefix("docs/") for _, _, blob, path in tree}
        return sorted(names.get(line.split()[0], line) for line in listed.splitlines() if " blob " in line)

    def is_download(self, request):
        """Files are asked for by their ids, once the branch has been listed."""
        blobs = [line.split()[2] for line in self.git("ls-tree", "-r", "live").splitlines()]
        return any(b"want " + blob in request.body for blob in blobs)

    def list_half(self):
        def cut(request):
            reply = self.serve(request)
            if b"packfile" in reply.body:
                reply.body = reply.body[: len(reply.body) // 2]
            return reply

        self.fault = cut


@contextmanager
def seaweed(folder):
    """Gives the addresses of its S3 API and of its filer. Anyone may write, and only our key may read."""
    credentials = [{"accessKey": S3_KEY, "secretKey": PASSWORD}]
    identities = [
        {"name": "reader", "credentials": credentials, "actions": ["Read", "List"]},
        {"name": "anonymous", "actions": ["Write"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    flags = {
        **ports,
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 16,
        "volume.max": 500,
        "volume.minFreeSpace": "16MiB",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    command = [tool.seaweedfs(), "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
    s3, filer = (f"http://127.0.0.1:{ports[f'{part}.port']}" for part in ("s3", "filer"))
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as server,
    ):

        def takes_files():
            assert server.poll() is None, (folder / "log").read_text()
            try:
                httpx.post(f"{filer}/buckets/ready/", trust_env=False)
                return httpx.put(f"{s3}/ready/a", content=b"a", trust_env=False).is_success
            except httpx.TransportError:
                return False

        try:
            wait_for(takes_files, "SeaweedFS", pause=0.5)
            yield s3, filer
        finally:
            server.kill()


class Bucket(Origin):
    """A new bucket, behind a proxy that passes each request on as it was signed. The files are in docs/."""

    def __init__(self, s3, filer):
        super().__init__()
        self.name = f"bucket-{secrets.token_hex(4)}"
        self.http = httpx.Client(base_url=s3, trust_env=False, timeout=60)
        self.http.post(f"{filer}/buckets/{self.name}/").raise_for_status()
        self.put("docs-old/outside.md", "Outside the folder.")
        self.address = f"s3://{self.name}/docs"

    def put(self, key, text):
        self.http.put(f"/{self.name}/{quote(key)}", content=text).raise_for_status()

    def publish(self, files):
        for name in self.files.keys() - files.keys():
            self.http.delete(f"/{self.name}/docs/{quote(name)}").raise_for_status()
        for name, text in files.items() - self.files.items():
            self.put(f"docs/{name}", text)
        self.files = files

    def serve(self, request):
        answer = self.http.get(request.path, headers={"host": request.headers["host"]})
        return Reply(answer.content, answer.status_code)

    def url_of(self, name):
        return f"{self.url}/{self.name}/docs/{quote(name)}"

    def forget_downloads(self):
        self.requests.clear()

    def is_download(self, request):
        return "list-type=2" not in request.path

    def downloads(self):
        paths = (unquote(urlsplit(it.path).path) for it in self.requests if self.is_download(it))
        return sorted(path.removeprefix(f"/{self.name}/docs/") for path in paths)

    def list_half(self):
        """The first page is whole, and says that there is another."""
        last = sorted(self.files)[-1]

        def cut(request):
            if "continuation-token" in request.path:
                return Reply(status=500)
            body = self.serve(request).body.decode()
            more = "<IsTruncated>true</IsTruncated><NextContinuationToken>n</NextContinuationToken>"
            body = body.replace("<IsTruncated>false</IsTruncated>", more).replace(last, ".hidden")
            return Reply(body.encode())

        self.fault = cut


def urlset(links, tag="url", root="urlset"):
    """`links` maps addresses to their `lastmod`, or to None."""
    entries = "".join(
        f"<{tag}><loc>{escape(address)}</loc>{f'<lastmod>{date}</lastmod>' if date else ''}</{tag}>"
        for address, date in links.items()
    )
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'.encode()


class Site(Origin):
    """Behind a password, with an index of two sitemaps. Its pages have an ETag, and no `lastmod`."""

    def __init__(self):
        super().__init__()
        self.address, self.sent = f"http://{LOGIN}127.0.0.1:{self.port}/", []

    def publish(self, files):
        self.files = files

    def serve(self, request):
        name, names = unquote(request.path[1:]), sorted(self.files)
        if request.headers["authorization"] != BASIC:
            return CHALLENGE
        if name == "robots.txt":
            return Reply(f"User-agent: *\nDisallow: /private\nSitemap: {self.url}/maps.xml".encode())
        if name == "maps.xml":
            return Reply(urlset({f"{self.url}/map{n}.xml": None for n in (0, 1)}, "sitemap", "sitemapindex"))
        if name in ("map0.xml", "map1.xml"):
            return Reply(urlset({self.url_of(it): None for it in names[int(name[3]) :: 2]}))
        if name not in self.files:
            return Reply(status=404)
        tag = f'"{hashlib.sha256(self.files[name].encode()).hexdigest()}"'
        if request.headers["if-none-match"] == tag:
            return Reply(status=304)
        self.sent.append(name)
        headers = {
            "etag": tag,
            "last-modified": "Fri, 01 Mar 2024 12:00:00 GMT",
            "content-type": "text/plain",
        }
        return Reply(self.files[name].encode(), headers=headers)

    def url_of(self, name):
        return f"{self.url}/{quote(name)}"

    def forget_downloads(self):
        self.sent.clear()

    def is_download(self, request):
        return unquote(request.path[1:]) in self.files

    def downloads(self):
        return sorted(self.sent)

    def list_half(self):
        self.fault = lambda it: it.path == "/map1.xml" and Reply(self.serve(it).body[:-20])
