"""The console of a Runwire that checks tokens, mounted under a prefix in another app."""

import time

import jwt
from playwright.sync_api import expect

from tests.browser.console_page import Tab
from tests.browser.hosts import Host, mounted
from tests.support.script import echo

SECRET = "a secret that is long enough for HS256"


def token_of(user, secret=SECRET):
    return jwt.encode({"sub": user, "exp": time.time() + 600}, secret)


def test_users_sign_in_with_a_token_and_see_only_their_own_threads(page, database, tmp_path):
    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    with Host(mounted, database, tmp_path, "/ai/v1", jwt_secret=SECRET) as host:
        tab = Tab(page, host.url)
        policy = page.goto(f"{tab.url}/").headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        sign_in(token_of("ann", SECRET[::-1]))
        expect(page.get_by_role("alert")).to_contain_text("refused that token")

        sign_in(token_of("ann"))
        tab.say("private matter")
        tab.until(echo("private matter"))
        expect(page.get_by_role("link", name="private matter")).to_be_visible()
        page.reload()
        tab.until(echo("private matter"))

        tab.button("Sign out").click()
        sign_in(token_of("bob"))
        expect(page.get_by_role("navigation", name="Threads")).to_have_text("None yet.")
        expect(page.get_by_text("Choose an agent")).to_be_visible()
        assert "private matter" not in page.content()
        assert token_of("ann").split(".")[0] not in host.new_log()
        assert ["401" in fault for fault in tab.faults] == [True, True]

        page.get_by_role("link", name="Metrics").click()
        expect(page.get_by_text("add bob to RUNWIRE_OPERATORS")).to_be_visible()
        page.close()
