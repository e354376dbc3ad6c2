"""Each snippet of docs/frontends.md is bundled as it stands, and chats."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.docs import read
from tests.support.script import echo
from tests.support.server import ROOT

WEB = ROOT / "web"
SECTION = re.compile(r"^## (.+)\n(?:(?!^## ).*\n)*?```tsx\n((?s:.*?))^```$", re.MULTILINE)
SNIPPETS = dict(SECTION.findall(read("frontends.md")))
START = """
import { createRoot } from "react-dom/client";
import { StrictMode } from "react";
const root = createRoot(document.body.appendChild(document.createElement("div")));
root.render(<StrictMode><Chat threadId={%s} /></StrictMode>);
"""


def bundled(source, package):
    """The linked client must get the package's own copy of AG-UI's."""
    options = ["--bundle", "--loader=tsx", "--jsx=automatic", "--loader:.css=empty"]
    options += ["--log-level=error", "--alias:@ag-ui/client=@ag-ui/client"]
    command = [WEB / "client/node_modules/.bin/esbuild", *options]
    return subprocess.run(
        command, input=source, cwd=WEB / package, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_each_frontend_of_the_table_has_a_snippet():
    linked = re.findall(r"^\| \[.*?\]\(#(.*?)\)", read("frontends.md"), re.MULTILINE)
    assert [re.sub(r"[^\w -]", "", name).lower().replace(" ", "-") for name in SNIPPETS] == linked


@pytest.mark.thorough
@pytest.mark.parametrize("name", SNIPPETS)
def test_the_snippet_chats(name, page, pages_url, chat):
    source = SNIPPETS[name].replace("http://127.0.0.1:8000", chat.server.url)
    source = source.replace("support", chat.agent)
    source += START % ("undefined" if name == "LangGraph's SDK" else repr(chat.id))
    page.route(re.compile(r"^https://"), lambda route: route.abort())
    page.goto(pages_url)
    page.evaluate(bundled(source, "copilotkit-example" if name == "CopilotKit" else "frontends"))

    if name == "CopilotKit":
        page.get_by_test_id("copilot-chat-textarea").fill("Hello")
        page.get_by_test_id("copilot-send-button").click()
    else:
        page.get_by_role("button", name="Send").click()
    expect(page.get_by_text(echo("Hello"))).to_be_visible()
