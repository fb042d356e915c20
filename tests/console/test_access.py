"""The tree, defaults, readers and keys, and what each kind of key is shown of them."""

import time

import pytest
from playwright.sync_api import expect

from harness import wait_for
from harness.kb import ADMIN_KEY


def test_the_tree_shows_each_default_with_its_origin_and_who_is_there(console, key):
    console.open(at="access")
    tree = console.page.get_by_role("navigation", name="The tree")
    for name in ("acme handbook · set here", "helpdesk handbook · inherited from acme", "globex No default"):
        expect(tree.get_by_role("link", name=name)).to_be_visible()
    tree.get_by_role("link", name="support handbook").click()
    expect(console.panel("Default")).to_contain_text("acme/handbookinherited from acme")
    expect(console.panel("Reads").get_by_role("link")).to_have_text(["tickets", "handbook"])
    expect(console.panel("Keys")).to_contain_text("Helpdesk bot")
    expect(console.panel("Members and identities")).to_contain_text("support-staff")
    console.link("Ask as Helpdesk bot").click()
    expect(console.field("Ask as").locator("option:checked")).to_have_text("Helpdesk bot at acme/support")


def test_the_readers_of_a_collection_are_listed(console, key):
    console.open(at="access")
    console.link("Readers").click()
    console.link("tickets acme/support").click()
    expect(console.panel("Scopes").get_by_role("link")).to_have_text(
        ["acme/support", "acme/support/helpdesk"]
    )
    expect(console.panel("Keys")).to_contain_text("Helpdesk bot")
    people = console.panel("Members and identities").locator("td:first-child")
    expect(people).to_have_text(["ada", "support-staff"])
    console.link("plans globex").click()
    expect(console.panel("Keys")).to_contain_text("No key reads it yet")


def test_a_default_shows_its_settings_and_keeps_them_when_it_is_changed(console, kb):
    collection = kb.collection()
    organisation = collection.split("/")[0]
    kb("default", "set", organisation, collection, "--context", 8000, "--when", "related")
    console.open(at=f"access?place={organisation}")
    expect(console.panel("Default")).to_contain_text("For related messagesContext of 8,000 characters")
    console.button("Change").click()
    console.field("Context size").fill("4000")
    console.button("Save").click()
    expect(console.panel("Default")).to_contain_text("For related messagesContext of 4,000 characters")
    console.button("Change").click()
    console.field("Leave unrelated messages untouched").uncheck()
    console.button("Save").click()
    expect(console.panel("Default")).to_contain_text("For every messageContext of 4,000 characters")


def test_a_place_is_added_and_its_default_set_and_given_up_for_the_one_above(console, kb):
    organisation = kb.organisation()
    team = f"{organisation}/team"
    kb("default", "set", organisation, kb.collection(path=f"{organisation}/wide"))
    own = kb.collection(path=f"{organisation}/narrow")

    def in_force():
        return kb.http("GET", "/v1/reach", params={"place": team}).json()["default"]

    console.open(at=f"access?place={organisation}")
    console.button("Add a team").click()
    console.field("Name").fill("team")
    console.button("Add").click()
    expect(console.heading("team")).to_be_visible()
    inherits = console.page.get_by_role("checkbox", name="Inherit")
    console.button("Change").click()
    inherits.uncheck()
    console.field(own).check()
    console.field(f"{organisation}/wide").uncheck()
    console.button("Save").click()
    expect(console.panel("Default")).to_contain_text("set here")
    assert in_force() == {"origin": team, "collections": [own]}

    console.button("Change").click()
    inherits.check()
    console.button("Save").click()
    expect(console.panel("Default")).to_contain_text(f"inherited from {organisation}")
    assert in_force()["origin"] == organisation


def test_a_key_is_made_shown_once_and_revoked(console, kb):
    organisation = kb.organisation()
    console.open(at=f"access?place={organisation}")
    console.button("Make a key here").click()
    console.field("Label").fill("Importer")
    console.page.get_by_role("checkbox", name="It may also write").check()
    console.button("Make key").click()
    secret = console.page.locator(".secret").inner_text()
    made = kb.http("GET", "/v1/me", key=secret).json()["key"]
    assert (made["scope"], made["write"], made["label"]) == (organisation, True, "Importer")
    console.button("Close").click()
    expect(console.panel("Keys")).to_contain_text("Importer")
    assert secret not in console.page.content()

    console.link("Keys").click()
    expect(console.page.get_by_role("columnheader", name="Belongs to")).to_be_visible()
    expect(console.panel("Reads")).to_have_count(0)
    console.button("Revoke Importer").click()
    console.button("Revoke key").click()
    expect(console.main).not_to_contain_text("Importer")
    assert kb.http("GET", "/v1/me", key=secret).status_code == 401


def test_a_key_is_given_an_end_and_one_that_has_expired_a_new_one(console, kb):
    organisation, day = kb.organisation(), 24 * 3600
    lapsed = kb.key(organisation, "--label", "Lapsed", "--expires", "1s")
    wait_for(lambda: kb.http("GET", "/v1/me", key=lapsed).status_code == 401, "the key to expire")

    def days_left(key):
        end = kb.http("GET", "/v1/me", key=key).json()["key"].get("expires")
        return end and round((end - time.time()) / day)

    def expiry(label):
        return console.page.locator("tr", has_text=label).locator("[data-title=Expires]")

    console.open()
    expect(console.field("Ask as")).not_to_contain_text("Lapsed")
    console.page.goto(f"{kb.url}/console/#/access?place={organisation}")
    console.button("Make a key here").click()
    console.field("Label").fill("Trial")
    console.field("Expires").select_option("In 30 days")
    console.button("Make key").click()
    expect(console.dialog).to_contain_text("It works until")
    trial = console.page.locator(".secret").inner_text()
    console.button("Close").click()
    expect(expiry("Trial")).to_contain_text(time.strftime("%Y", time.localtime(time.time() + 30 * day)))
    console.button("Change Trial").click()
    console.field("Label").fill("Pilot")
    console.button("Save").click()
    expect(expiry("Pilot")).to_be_visible()
    assert days_left(trial) == 30

    expect(expiry("Lapsed")).to_have_text("Expired")
    console.button("Change Lapsed").click()
    console.field("Expires").select_option("Never")
    console.button("Save").click()
    expect(expiry("Lapsed")).to_have_text("Never")
    assert days_left(lapsed) is None


def test_a_named_admin_key_is_made_administers_and_revokes_itself(console, kb):
    console.open(at="access?view=keys")
    console.button("New key").click()
    console.field("Belongs to").select_option("An administrator")
    console.field("Name").fill("alice")
    console.button("Make key").click()
    made = console.page.locator(".secret").inner_text()
    console.button("Close").click()
    expect(console.page.locator("tr", has_text="admin alice")).to_contain_text("Administer")
    console.button("Sign out").click()

    console.sign_in(made)
    expect(console.page.get_by_role("banner")).to_contain_text("Administrator · alice")
    console.link("Access").click()
    console.link("Keys").click()
    console.page.locator("tr", has_text="In use here").get_by_role("button", name="Revoke").click()
    expect(console.dialog).to_contain_text("You are signed in with this key")
    console.button("Revoke key").click()
    expect(console.main).to_contain_text("That key is no longer accepted")
    assert kb.http("GET", "/v1/me", key=made).status_code == 401


def test_a_key_is_shown_its_own_part_of_the_tree_alone(console, key):
    console.open(key, "access?view=keys&place=globex")
    expect(console.page.locator(".chooser bdi")).to_have_text(["acme", "support"])
    expect(console.page.locator(".chooser a")).to_have_count(1)
    expect(console.panel("Default")).to_contain_text("inherited from acme")
    expect(console.main.get_by_role("button")).to_have_count(0)
    console.link("Try a question").click()
    expect(console.field("Ask as").locator("option")).to_have_text(["acme/support"])


def kept(page):
    return page.evaluate(
        "JSON.stringify([{...sessionStorage}, {...localStorage}, document.cookie, location])"
    )


def test_a_wrong_key_is_refused_and_a_right_one_is_not_kept(console, kb):
    console.page.goto(f"{kb.url}/console")
    console.sign_in("llmgw_wrong")
    expect(console.page.get_by_role("alert")).to_be_visible()
    console.sign_in(ADMIN_KEY)
    expect(console.field("Question")).to_be_visible()
    assert ADMIN_KEY not in kept(console.page)


@pytest.mark.parametrize("end", ["signed out", "revoked"])
def test_a_key_that_is_kept_outlives_a_reload_until_it_is(console, kb, end):
    key = kb.key(kb.organisation())
    console.page.goto(f"{kb.url}/console/")
    console.page.get_by_role("checkbox", name="Stay signed in").check()
    console.sign_in(key)
    expect(console.field("Question")).to_be_visible()
    console.page.reload()
    expect(console.field("Question")).to_be_visible()
    if end == "signed out":
        console.button("Sign out").click()
    else:
        kb("key", "revoke", key)
        console.link("Access").click()
        expect(console.main).to_contain_text("That key is no longer accepted")
    expect(console.heading("Open the console")).to_be_visible()
    assert key not in kept(console.page)
