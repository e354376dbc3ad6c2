"""The CopilotKit example in a tab, as a user works it."""

import re
from urllib.parse import urlencode

from playwright.sync_api import expect

# With no GPU, a pulsing cursor keeps a core busy.
NO_ANIMATIONS = """
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("*, ::after { animation: none !important; transition: none !important }");
    document.adoptedStyleSheets = [sheet];
"""
HARMLESS = re.compile(
    # With a single endpoint, CopilotKit itself declines to make suggestions for a paused thread.
    r"^Error generating suggestions: .* pending interrupt"
    # This is how `RunwireAgent` learns that a thread is new, and Chromium logs every 404.
    r"|status of 404 .* at \S+/threads/[^/]+/events"
)


class Tab:
    """It notes errors, warnings and every request, for the checks that end each test."""

    def __init__(self, page, chat, via, url=None, **query):
        self.page, self.complaints, self.requests = page, [], []
        page.on("pageerror", lambda error: self.complaints.append(error.message))
        page.on("console", self._note)
        page.on("request", lambda request: self.requests.append(request.url))
        self.transcript = page.locator(
            "[data-testid=copilot-user-message], [data-testid=copilot-assistant-message]"
        )
        self.send_button = page.get_by_test_id("copilot-send-button")
        self.suggestions = page.get_by_test_id("copilot-suggestion")
        self.items = page.get_by_role("complementary").locator("label")
        self.trips = page.get_by_role("navigation").locator("[aria-current]")
        page.set_viewport_size({"width": 820, "height": 600})
        page.add_init_script(NO_ANIMATIONS)
        query = {"thread": chat.id, **query} | ({"via": via} if via else {})
        page.goto(f"{url or chat.server.url}/?{urlencode(query)}")

    def _note(self, message):
        line = f"{message.text} at {message.location['url']}"
        if message.type in ("error", "warning") and not HARMLESS.search(line):
            self.complaints.append(line)

    def reload(self):
        """The page that leaves may still report that its stream broke off."""
        earlier = len(self.complaints)
        self.page.reload()
        self.complaints[earlier:] = [c for c in self.complaints[earlier:] if "network err" not in c]

    def send(self, text):
        self.page.get_by_test_id("copilot-chat-textarea").fill(text)
        self.send_button.click()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def shows(self, *messages):
        """Wait for exactly these messages. A tool's line is its name and its result."""
        expect(self.transcript).to_have_text(list(messages), use_inner_text=True)

    def rename(self, name):
        self.page.once("dialog", lambda dialog: dialog.accept(name))
        self.click("Rename")
        expect(self.trips.first).to_have_text(name)

    def stop(self):
        self.send_button.click()
        self.is_idle()

    def is_idle(self):
        expect(self.page.get_by_test_id("copilot-chat")).to_have_attribute(
            "data-copilot-running", "false"
        )
