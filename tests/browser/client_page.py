"""web/client's test page, open in Chromium behind a `Network`."""

import subprocess
from contextlib import ExitStack
from functools import cache

import psycopg
import pytest
from playwright.sync_api import expect

from tests.browser.network import Network
from tests.support.server import ROOT
from tests.support.waiting import PATIENCE_SECONDS

PACKAGE = ROOT / "web" / "client"
LATEST, COPILOTKITS = "@ag-ui/client", "ag-ui-client-1.0.2"

# How sockets and event streams are treated, by the transport that is left to carry the feeds.
NETWORKS = {
    "open": ("open", "open", "socket"),
    "no sockets": ("blocked", "open", "sse"),
    "no streams": ("open", "blocked", "socket"),
    "neither": ("blocked", "buffered", "poll"),
}


@cache
def bundle(sdk=LATEST):
    alias = [] if sdk == LATEST else [f"--alias:{LATEST}={sdk}"]
    command = ["node_modules/.bin/esbuild", "test/page.tsx", "--bundle", "--minify", *alias]
    return subprocess.run(command, cwd=PACKAGE, stdout=subprocess.PIPE, check=True).stdout


def prune(chat):
    """Make every cursor so far one that retention has passed."""
    with psycopg.connect(chat.server.database) as database:
        statement = "update runwire.threads set pruned_cursor = %s where id = %s"
        database.execute(statement, [chat.view()["cursor"] + 1, chat.id])


class ClientPage:
    """`complaints` are the page's errors and warnings, but for Chromium's own on the network."""

    def __init__(self, page, network):
        self.page, self.network, self.complaints = page, network, []
        page.on("pageerror", lambda error: self.complaints.append(error.stack or error.message))
        page.on("console", self._note)
        page.goto(f"{network.url}/page")

    def _note(self, message):
        is_network = message.text.startswith(("Failed to load resource", "WebSocket connection"))
        if message.type in ("warning", "error") and not is_network:
            self.complaints.append(message.text)

    def run(self, body, patience=2 * PATIENCE_SECONDS, /, **given):
        """Run the body of an async function that has `given` as its variables."""
        return self.page.evaluate(
            f"""({{{", ".join(given)}}}) => Promise.race([
                (async () => {{ {body} }})(),
                new Promise((_, fail) => setTimeout(fail, {patience * 1000}, "Timed out.")),
            ])""",
            given,
        )

    def show(self, *chats, inbox=False, **options):
        """Render these threads. Sets `client`, and `thread` for the first."""
        self.run(
            """window.client = new Runwire({url: "/", ...options});
            window.thread = client.thread(ids[0]);
            show(client, ids, inbox);""",
            ids=[chat.id for chat in chats],
            inbox=inbox,
            options=options,
        )

    def agent(self, chat, **options):
        """Set `agent`, the `events` that it has had, and `say`, which takes a turn."""
        self.run(
            """window.agent = new RunwireAgent(options);
            window.events = [];
            agent.subscribe({onEvent: ({event}) => void events.push(event)});
            window.say = (content) => {
                agent.addMessage({id: crypto.randomUUID(), role: "user", content});
                return agent.runAgent();
            };""",
            options={"url": f"/agents/{chat.agent}", "threadId": chat.id, **options},
        )

    def agent_view(self):
        return self.run(
            "return {messages: agent.messages, state: agent.state,"
            " interrupts: agent.pendingInterrupts}"
        )

    def snapshot(self, chat):
        return self.run("return client.thread(id).get()", id=chat.id)

    def until(self, condition):
        self.page.wait_for_function(condition, polling=20)

    def blocks(self, chat):
        return self.page.locator(f'[data-thread="{chat.id}"] li')

    def expect_last(self, chat, text):
        expect(self.blocks(chat).last).to_have_text(text)

    def expect_status(self, chat, status):
        thread = self.page.locator(f'[data-thread="{chat.id}"]')
        expect(thread).to_have_attribute("data-status", status)


@pytest.fixture
def visit(page, request):
    """Open the page. The test fails if it throws or warns, as the stock client does on a fault."""
    with ExitStack() as stack:
        opened = []

        def open_page(kind="open", sdk=LATEST, server=None):
            server = server or request.getfixturevalue("cluster").api
            network = stack.enter_context(Network(server.port, bundle(sdk)))
            network.sockets, network.streams, _ = NETWORKS[kind]
            opened.append(ClientPage(page, network))
            return opened[-1]

        yield open_page
        page.close()
        assert [complaint for tab in opened for complaint in tab.complaints] == []
