"""A2UI and MCP Apps in CopilotKit's stock chat, with and without its Node runtime."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import logged
from tests.browser.copilotkit_page import Tab
from tests.browser.hosts import Host, surfaces
from tests.dialects.copilotkit.node_runtime import node_runtimes
from tests.dialects.copilotkit.surfaces import components
from tests.support.chat import Chat
from tests.support.events import texts
from tests.support.postgres import create_database
from tests.support.script import call, echo, gate, script
from tests.support.thorough import thorough


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory, pytestconfig):
    host = Host(surfaces, create_database(postgres), tmp_path_factory.mktemp("surfaces"))
    with logged(host, pytestconfig):
        yield host


@pytest.fixture(scope="module")
def runtimes(server, tmp_path_factory):
    with node_runtimes(server, tmp_path_factory.mktemp("node")) as urls:
        yield urls | {"direct": "/copilotkit"}


@pytest.fixture
def chat(server):
    with Chat(server, "support") as chat:
        yield chat


@pytest.fixture
def open_tab(context, chat, runtimes):
    """Every test also checks that no tab logged an error or left this machine."""
    tabs = []

    def open_tab(way, **query):
        query = {"runtime": runtimes[way], "agent": chat.agent, **query}
        tabs.append(Tab(context.new_page(), chat, None, f"{chat.server.url}/test", **query))
        return tabs[-1]

    yield open_tab
    assert [complaint for tab in tabs for complaint in tab.complaints] == []
    assert all(url.startswith("http://127.0.0.1:") for tab in tabs for url in tab.requests)


def button(tab, title):
    return tab.page.get_by_role("button", name=f"Choose {title}", exact=True)


def has_said(tab, text):
    expect(tab.transcript.last).to_have_text(text, use_inner_text=True)
    tab.is_idle()


def clicks_read(chat):
    return [text for text in texts(chat.probe.inputs[-1], "tool") if text.startswith("User")]


@pytest.mark.parametrize("way", ["direct", "docs", thorough("mcp")])
def test_a_surface_outlasts_a_reload_and_a_double_click_runs_once(open_tab, chat, way):
    tab = open_tab(way)
    then = script(["Booking", gate("booked"), " it."])
    tab.send(script(call("offer", title="Ritz", then=then), "Here."))
    has_said(tab, "Here.")
    button(tab, "Ritz").click()
    chat.probe.reached("booked")
    button(tab, "Ritz").click()
    chat.probe.open()
    has_said(tab, "Booking it.")

    tab.reload()
    has_said(tab, "Booking it.")
    expect(button(tab, "Ritz")).to_have_count(1)
    tab.send("Thanks")
    has_said(tab, echo("Thanks"))
    [click] = clicks_read(chat)
    assert click.startswith('User performed action "Ritz" on surface "Ritz" (component: root).')
    assert len(chat.runs()) == 3


@pytest.mark.thorough
def test_a_click_that_is_superseded_before_node_has_posted_it_still_runs(open_tab, chat):
    tab = open_tab("mcp")  # The runtime first asks the MCP server for its tools.
    tab.send(script(call("offer", title="Ritz"), "Here."))
    has_said(tab, "Here.")
    button(tab, "Ritz").dblclick()
    chat.until_runs(2)
    assert texts(chat.settled()["messages"]).count("You chose Ritz.") == 1


@pytest.mark.thorough
@pytest.mark.parametrize("way", ["direct", "docs", "mcp", "client"])
@pytest.mark.parametrize(
    "drawing",
    [call("generate_a2ui"), call("render_a2ui", surfaceId="s", components=components("Designed"))],
    ids=["by a tool's model", "by the injected tool"],
)
def test_a_surface_that_a_model_writes_is_drawn_once_and_takes_a_click(
    open_tab, chat, way, drawing
):
    tab = open_tab(way, catalog=1)
    tab.send(script(drawing))
    expect(button(tab, "Designed")).to_have_count(1)
    tab.is_idle()
    button(tab, "Designed").click()
    has_said(tab, "You chose Designed.")
    tab.reload()
    has_said(tab, "You chose Designed.")
    expect(button(tab, "Designed")).to_have_count(1)
    assert len(clicks_read(chat)) == 1
    assert len(chat.runs()) == 2


@pytest.mark.thorough
@pytest.mark.parametrize("way", ["direct", "docs"])
def test_a_click_during_an_answer_waits_for_it(open_tab, chat, way):
    tab = open_tab(way)
    later = ["And", gate("mid"), call("offer", title="Savoy")]
    tab.send(script(call("offer", title="Ritz"), later, "Here."))
    chat.probe.reached("mid")
    button(tab, "Ritz").click()
    chat.until_runs(2)
    chat.probe.open()
    has_said(tab, "You chose Ritz.")
    expect(tab.page.get_by_role("button", name="Choose")).to_have_text(
        ["Choose Ritz", "Choose Savoy"]
    )


@pytest.mark.parametrize("way", ["docs", thorough("client")])
def test_behind_node_a_reload_leaves_the_run_going_and_stop_ends_it(open_tab, chat, way):
    tab, said = open_tab(way), script(["One two", gate("mid"), " three."])
    tab.send(said)
    tab.shows(said, "One two")
    tab.reload()
    tab.shows(said, "One two")
    assert chat.view()["status"] == "running"
    tab.stop()
    assert [run["status"] for run in chat.runs()] == ["cancelled"]
    assert chat.probe.values("cancelled") == ["mid"]
    tab.send("Again")
    tab.shows(said, "One two", "Again", echo("Again"))


def test_an_mcp_app_asks_its_server_with_no_run_and_outlasts_a_reload(open_tab, chat):
    tab = open_tab("mcp")
    app = tab.page.get_by_test_id("mcp-app-iframe").content_frame.frame_locator("iframe")
    tab.send(script(call("open_counter"), "Opened."))
    expect(app.locator("output")).to_have_text("Counter 1")
    tab.reload()
    expect(app.locator("output")).to_have_text("Counter 1")
    has_said(tab, "Opened.")
    assert len(chat.runs()) == 2

    app.get_by_role("button").click()
    has_said(tab, echo("Counted one"))
    assert texts(chat.probe.inputs[-1], "tool") == ["Counter 1"]
    assert len(chat.runs()) == 3


@pytest.mark.thorough
def test_a_click_that_leads_to_an_mcp_tool_is_read_once_and_can_be_stopped(open_tab, chat):
    tab, then = open_tab("mcp"), script(call("count"), ["It is", gate("mid"), " one."])
    tab.send(script(call("offer", title="Ritz", then=then), "Here."))
    has_said(tab, "Here.")
    button(tab, "Ritz").click()
    chat.probe.reached("mid")
    tab.stop()
    assert [run["status"] for run in chat.runs()] == ["succeeded", "succeeded", "cancelled"]
    assert len(clicks_read(chat)) == 1
