"""A page of `web/frontends` in a tab. They all look alike, whatever their SDK."""

from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.server import ROOT

FOLDER = ROOT / "web" / "frontends"
PAGES = sorted(path.stem for path in (FOLDER / "src" / "pages").glob("*.tsx"))


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def served_pages():
    """Give the address of the built pages, which is not the origin of any Runwire."""
    handler = partial(_QuietHandler, directory=FOLDER / "dist")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Tab:
    def __init__(self, page, pages_url, name, chat):
        self.page, self.errors = page, []
        page.on("pageerror", lambda error: self.errors.append(error.message))
        self.lines = page.locator("li p")
        self.approval = page.get_by_role("group", name="Approval")
        query = {"page": name, "server": chat.server.url, "agent": chat.agent, "thread": chat.id}
        page.goto(f"{pages_url}/?{urlencode(query)}")

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def send(self, text):
        self.page.get_by_label("Message").fill(text)
        self.click("Send")

    def edit(self, position, text):
        """Edit one of the user's messages, counted among those alone."""
        self.page.once("dialog", lambda dialog: dialog.accept(text))
        self.page.get_by_role("button", name="Edit").nth(position).click()

    def reload(self):
        self.page.reload()

    def shows(self, *lines):
        """Wait for exactly these texts, one for each message of the user or the assistant."""
        expect(self.lines).to_have_text(list(lines))

    def rests_at(self, *lines):
        self.shows(*lines)
        expect(self.page.get_by_role("main")).to_have_attribute("aria-busy", "false")
        self.shows(*lines)
        expect(self.page.get_by_role("alert")).to_have_count(0)
