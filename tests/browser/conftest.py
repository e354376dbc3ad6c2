"""The machine's Chromium, driven by Playwright, and the servers that its tests share."""

import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import frontends_page
from tests.browser.console_page import TARGETS, Tab
from tests.browser.hosts import Host, example
from tests.conftest import SERVERS
from tests.support.chat import Chat
from tests.support.postgres import create_database
from tests.support.server import Server
from tests.support.waiting import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)

# These halve what a page costs: no emulated GPU, no pages for the address bar, and one renderer.
LEAN = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-site-isolation-trials",
    "--renderer-process-limit=1",
    (
        "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,"
        "SpareRendererForSitePerProcess,RenderDocument,PaintHolding,BackForwardCache,"
        "HttpsUpgrades,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying"
    ),
]


# Playwright's sync API keeps an event loop running, which async tests in this process cannot share.
@pytest.fixture(scope="package")
def shared_context():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "These tests need `chromium` on the PATH, or its path in CHROMIUM."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=LEAN)
        context = browser.new_context(reduced_motion="reduce")
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.new_page()  # It keeps the renderer alive, with the scripts that it has compiled.
        yield context
        browser.close()


@pytest.fixture
def context(shared_context):
    """A test leaves no page behind, and nothing that a page remembered."""
    yield shared_context
    for page in shared_context.pages[1:]:
        if page.url.startswith("http"):
            page.evaluate("localStorage.clear()")
        page.close()


@pytest.fixture
def page(context):
    return context.new_page()


@contextmanager
def logged(server, config):
    with server:
        config.stash[SERVERS].append(server)
        yield server
        config.stash[SERVERS].remove(server)


@pytest.fixture(scope="package")
def example_server(postgres, tmp_path_factory, pytestconfig):
    server = Host(example, create_database(postgres), tmp_path_factory.mktemp("example"))
    with logged(server, pytestconfig):
        yield server


@pytest.fixture(scope="package")
def console_server(postgres, tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("console")
    server = Server(TARGETS, create_database(postgres), folder, max_attachment_bytes=1000)
    with logged(server, pytestconfig):
        yield server


@pytest.fixture
def thread(console_server):
    with ExitStack() as stack:
        yield lambda agent="rich": stack.enter_context(Chat(console_server, agent))


@pytest.fixture
def new_tab(context, console_server):
    """Every test that uses it also checks that the browser's console showed no error."""
    tabs = []

    def make():
        tabs.append(Tab(context.new_page(), console_server.url))
        return tabs[-1]

    yield make
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture(scope="package")
def pages_url():
    with frontends_page.served_pages() as url:
        yield url


@pytest.fixture
def open_page(context, pages_url):
    """Open a page of `web/frontends` on a thread. No such page may throw."""
    tabs = []

    def open_page(name, chat):
        tabs.append(frontends_page.Tab(context.new_page(), pages_url, name, chat))
        return tabs[-1]

    yield open_page
    assert [error for tab in tabs for error in tab.errors] == []


@pytest.fixture
def tab(new_tab):
    return new_tab()
