"""What the console shows of a thread, by whichever route it came."""

from itertools import pairwise

from playwright.sync_api import expect

from tests.browser.console_script import cite, think
from tests.support.judge import user
from tests.support.script import SECRET, call, echo, fail, gate, pause, script

SOURCE = "https://docs.example/pumps"
CHART = {"title": "Sales", "labels": ["May", "June"], "series": [{"name": "EU", "values": [3, 5]}]}

# React tells this hook of each commit, also in a production build. A component that rendered has
# the lowest bit of its flags set, and a subtree that was skipped is the same object as before.
RENDER_SPY = """
window.renders = [];
const hostOf = (fiber) => fiber && (fiber.stateNode instanceof Element ? fiber.stateNode : hostOf(fiber.child));
const walk = (fiber) => {
  for (; fiber; fiber = fiber.sibling) {
    const owner = fiber.flags & 1 && hostOf(fiber)?.closest("[data-block], .said");
    if (owner) renders.push(owner);
    if (fiber.child !== fiber.alternate?.child) walk(fiber.child);
  }
};
window.__REACT_DEVTOOLS_GLOBAL_HOOK__ = {
  supportsFiber: true, inject: () => 1, onCommitFiberRoot: (_, root) => walk(root.current),
};
"""  # noqa: E501

WATCH_PAINTS = """(block) => {
  window.paints = [];
  new MutationObserver(() => paints.push([performance.now(), block.textContent]))
    .observe(block, { subtree: true, childList: true, characterData: true });
}"""


def test_all_four_routes_to_the_screen_end_in_the_same_transcript(thread, new_tab):
    chat = thread()
    message = script(
        [think("Where is it?"), "Let me look.", call("lookup", key="a")],
        call("chart", data=CHART),
        ["I will", gate("mid"), " write.", call("send_mail", to="ann", body="Hi")],
        "It is **sent**.",
    )
    sender, reloader = new_tab().start(chat), new_tab()
    sender.say(message)
    expect(sender.blocks("text").last).to_have_text("I will")
    visitor = new_tab().show(chat)
    expect(reloader.show(chat).blocks("text").last).to_have_text("I will")
    reloader.page.reload()
    for tab in (visitor, reloader):
        expect(tab.blocks("text").last).to_have_text("I will")
    chat.probe.open("mid")
    expect(sender.blocks("tool").last).to_contain_text("Needs approval")
    approver = new_tab().show(chat)
    approver.button("Approve").click()

    expected = [
        ("user", message),
        ("reasoning", "Reasoning Where is it?"),
        ("text", "Let me look."),
        ("tool", "Looking it up a Done"),
        ("tool", "Chart Done"),
        ("artifact", "Sales 0 2 4 6 May June EU"),
        ("text", "I will write."),
        ("tool", "Send mail ann · Hi Done"),
        ("text", "It is sent."),
    ]
    for tab in (sender, visitor, reloader, approver):
        tab.until("It is sent.")
        assert tab.transcript() == expected

    answer = [expected[0], expected[5], expected[8]]
    sender.page.reload()
    sender.until("It is sent.")
    assert sender.transcript() == answer
    sender.page.get_by_role("button", name="6 steps Looking it up · Chart · Send mail").click()
    assert sender.transcript() == expected
    sender.choose("Answer")
    assert sender.transcript() == answer
    sender.choose("Detail")
    expect(sender.blocks("tool").first).to_contain_text('lookup({ "key": "a" })value of a')
    last = sender.page.locator(".event").last
    expect(last).to_have_text(f"{chat.view()['cursor']}RUN_FINISHEDsuccess")


def test_the_first_step_takes_over_the_thinking_row_and_shows_no_broken_json(thread, tab):
    chat = thread()
    tab.start(chat).choose("Detail")
    tab.page.route("**/agents/rich*", lambda route: None)
    tab.say(script([gate("go"), call("table", midway="half", data=[{"a": 1}], gate="tool")]))
    expect(tab.page.locator(".bubble")).to_be_visible()
    row = tab.blocks("thinking").locator(".step").element_handle()
    tab.page.unroute("**/agents/rich*")  # Only now does the server hear of the message.

    chat.probe.open("go")
    expect(tab.blocks("tool")).to_have_text("TablePreparingtable(…)")
    assert row.evaluate("row => row.isConnected && row.parentElement.dataset.block") == "tool"
    skeleton = tab.page.get_by_role("status", name="Making a table")
    expect(skeleton).to_be_visible()

    chat.probe.open("half")
    expect(tab.blocks("progress")).to_have_text("Halfway there")
    expect(tab.page.get_by_role("progressbar")).to_have_attribute("value", "0.5")
    chat.probe.open("tool")
    tab.until("Done.")
    expect(skeleton).to_be_hidden()
    expect(tab.blocks("progress")).to_have_count(0)
    expect(tab.blocks("artifact").locator("th, td")).to_have_text(["a", "1"])


def test_streaming_markdown_never_shows_its_markers_and_paints_at_most_every_50_ms(thread, tab):
    chat = thread()
    text = "Some **bold words** and `code`.\n\n```py\nx = 1\n```\n\nThe *very* [end](https://a.example)."
    letters = [part for letter in text for part in (letter, pause(0.008))]
    tab.start(chat).say(script(["Go: ", gate("go"), *letters, gate("end")]))
    block = tab.blocks("text")
    expect(block).to_have_text("Go:")
    block.evaluate(WATCH_PAINTS)
    chat.probe.open("go")
    expect(block).to_contain_text("very end.")

    times, shown = zip(*tab.page.evaluate("paints"), strict=True)
    assert len(shown) > 2
    assert not set("*`[]") & set("".join(shown))
    assert all(later.startswith(sooner.rstrip()) for sooner, later in pairwise(shown))
    assert len(times) <= 2 + (times[-1] - times[0]) / 50
    expect(block.locator("strong, code, em, a")).to_have_text(
        ["bold words", "code", "x = 1", "very", "end"]
    )


def test_a_long_thread_opens_on_its_newest_page_and_a_token_renders_one_block(thread, tab):
    chat = thread("importer")
    history = [user(f"m{n}") | {"role": ("assistant", "user")[n % 2]} for n in range(1000)]
    for start in range(0, len(history), 100):
        chat.post(chat.body(*history[start : start + 100]), catch_up=False).finish()
    reply = script(["Look.", call("lookup", key="a")], ["One", gate("a"), " two", gate("b")])
    chat.submit(reply)
    chat.probe.reached("a")
    assert len(chat.view()["messages"]) > 1000
    tab.page.add_init_script(RENDER_SPY)
    newest = tab.show(chat).blocks("text").last
    expect(newest).to_have_text("One")
    expect(newest).to_be_in_viewport()
    shown = len(tab.transcript())
    assert shown <= 60

    tab.page.evaluate("renders.length = 0")
    chat.probe.open("a")
    expect(newest).to_have_text("One two")
    assert tab.page.evaluate("[...new Set(renders)].map((one) => one.innerText)") == ["One two"]

    first = tab.page.get_by_text(tab.transcript()[0][1], exact=True)
    tab.button("Show earlier messages").click()
    expect(tab.page.locator(".bubble, [data-block]")).to_have_count(shown + 50)
    expect(first).to_be_in_viewport()


def test_each_artifact_shows_once_on_its_own_turn_whatever_its_data(thread, tab):
    chat = thread()
    odd = {"title": {"a": 1}, "labels": [None, 2], "series": [7, {"values": ["x", -1e308]}]}
    chat.say(script(call("card", data={"title": "Order", "fields": {"Total": 89}})))
    chat.say("nothing to show")
    chat.say(script([call("chart", data=odd), call("table", data={"rows": [3, [None, {}]]})]))
    tab.show(chat).until("Done.")
    assert [
        turn.locator("[data-artifact]").evaluate_all("all => all.map((a) => a.dataset.artifact)")
        for turn in tab.page.locator(".turn").all()
    ] == [["card"], [], ["chart", "table"]]
    expect(tab.blocks("artifact").first).to_have_text("OrderTotal89")


def test_a_subgraph_gives_the_answer_and_an_agent_called_as_a_tool_is_a_step(thread, tab):
    nested, delegating, branching = thread("nested"), thread(), thread("lanes")
    nested.say("hi")
    tab.show(nested).until(echo("hi"))

    branching.say("a|b")
    tab.show(branching)
    expect(tab.page.locator(".text")).to_have_count(2)

    delegating.submit(script(call("delegate", job=script(["On", gate("mid"), " it."]))))
    tab.show(delegating)
    expect(tab.blocks("text").locator(".step")).to_have_text("HelperOn")
    delegating.probe.open()
    tab.until("Done.")
    tab.choose("Answer")
    assert tab.transcript()[1:] == [("text", "Done.")]


def test_a_citation_leads_to_the_event_that_held_its_source(thread, tab):
    chat = thread()
    chat.say(script(call("search", data={"url": SOURCE}), f"😀 As [the guide]({SOURCE}) says."))
    (result,) = [frame for frame in chat.log() if frame.event["type"] == "TOOL_CALL_RESULT"]
    tab.show(chat).until("😀 As the guide 1 says.")
    expect(tab.blocks("citation").get_by_role("link")).to_have_attribute("href", SOURCE)
    tab.blocks("text").get_by_role("button", name="Source 1").click()
    event = tab.page.locator(".event[aria-current=true]")
    expect(event).to_be_in_viewport()
    expect(event.locator(".cursor")).to_have_text(str(result.cursor))
    expect(event.locator("pre")).to_contain_text(SOURCE)


def test_markup_stays_text_wherever_it_comes_from(thread, tab):
    chat = thread()
    markup = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    links = "[a](javascript:alert(3)) [b](data:text/html,x) ![c](/healthz) <javascript:alert(4)>"
    table = {"title": markup, "columns": [markup], "rows": [[markup]]}
    cited = cite(" So.", url="javascript:alert(5)", title=markup)
    calls = [call("search", data=markup), call("table", data=table)]
    chat.say(script([think(markup), *calls], [f"{markup}\n\n{links}", cited]))
    chat.server.http.patch(chat.path, json={"name": markup})
    tab.show(chat).choose("Detail")
    tab.until("So.")

    for kind in ("reasoning", "tool", "artifact", "text", "citation"):
        expect(tab.blocks(kind).first).to_contain_text(markup)
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(markup)
    expect(tab.page.get_by_role("navigation", name="Threads")).to_contain_text(markup)
    expect(tab.page.locator("#root script, #root [onerror], main img, .turn a")).to_have_count(0)


def test_a_failed_run_shows_a_safe_error_also_after_a_reload(thread, tab):
    chat = thread()
    tab.start(chat).say(script(["Half", fail()]))
    expect(tab.blocks("error")).to_be_visible()
    tab.page.reload()
    expect(tab.blocks("error")).to_be_visible()
    assert SECRET not in tab.page.content()
    expect(tab.page.locator("main")).to_have_attribute("data-status", "error")
    expect(tab.blocks("text")).to_have_text("HalfFailed")


def test_try_again_goes_on_from_the_failed_step_and_repeats_no_finished_tool(thread, tab):
    chat = thread()
    chat.say(script(call("lookup", key="a"), [call("lookup", key="b"), call("flaky")], "Sent."))
    tab.show(chat).button("Try again").click()
    tab.until("Sent.")
    expect(tab.blocks("error")).to_have_count(0)
    assert chat.probe.tools == [("lookup", {"key": "a"}), ("lookup", {"key": "b"})]
    assert [run["kind"] for run in chat.runs()] == ["turn", "retry"]
