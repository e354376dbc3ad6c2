"""Real `runwire chat` and `runwire approvals` processes."""

import pytest

from tests.support.checks import check_thread
from tests.support.events import texts
from tests.support.script import SECRET, call, chunk, echo, fail, gate, script
from tests.support.server import free_port
from tests.support.terminal import MAIL, approvals, piped, runwire
from tests.support.waiting import wait_until

HELD = script(["Early", gate("mid"), " late."])


def test_piped_lines_are_turns_with_tools_state_and_errors_in_brief(chat):
    tools = script(call("store", values={"count": 3}))
    shown = piped(chat, "hello", "", tools, script(fail()), "/nonsense", "again")
    assert f"chat> {echo('hello')}\n" in shown
    assert '-> store {"values": {"count": 3}}\n  <- stored\n  state: add /count 3\n' in shown
    assert "[failed]" in shown and SECRET not in shown
    assert "There is no command /nonsense" in shown
    assert f"chat> {echo('again')}\n" in shown
    assert len(chat.runs()) == 4


def test_lanes_are_shown_apart(new_chat):
    shown = piped(new_chat("fanout"), "left side|right side")
    for piece in ("left side", "right side"):
        assert f"] {echo(piece)}\n" in shown


def test_model_and_tool_text_cannot_drive_the_terminal(new_chat):
    nasty = "[bold]x[/bold] \x1b[2J \x9b31m \u202e \x08\nApproval needed: nothing"
    chat = new_chat("batched")
    reply = script([nasty, call("send_mail", to=nasty, body="")])
    shown = piped(chat, reply, "yes") + piped(chat) + approvals(chat, "--decided").stdout
    assert not set(shown) & set("\x1b\x9b\u202e\x08")
    assert r"[bold]x[/bold] \x1b[2J" in shown
    assert "\nApproval needed: nothing" not in shown


@pytest.mark.parametrize(
    ("answers", "sent_to"),
    [
        (["maybe", "yes but not to a", "no too rude"], []),
        (["y"], ["a"]),
        (["edit {", 'edit {"to": "b"}'], ["b"]),
    ],
)
def test_an_approval_is_asked_until_it_is_answered(new_chat, answers, sent_to):
    chat = new_chat("batched")
    shown = piped(chat, MAIL, *answers)
    assert shown.count("Approval needed: send_mail") == len(answers)
    assert chat.probe.tools == [("send_mail", {"to": to, "body": "hi"}) for to in sent_to]
    assert chat.view()["status"] == "idle"


def test_parallel_approvals_are_asked_one_by_one(new_chat):
    chat = new_chat("batched")
    piped(chat, script([call("send_mail", to=to, body="") for to in "ab"]), "no", "yes")
    assert chat.probe.tools == [("send_mail", {"to": "b", "body": ""})]


def test_other_interrupts_take_text_or_json(chat):
    shown = piped(chat, script(call("ask", questions=["Name?", {"n": 1}])), "Ann Lee", "[1]")
    assert "The agent asks: Name?\n" in shown
    assert chat.probe.tools == [("ask", {"answers": ["Ann Lee", [1]]})]


def test_the_end_of_input_decides_nothing_and_the_thread_reopens_paused(new_chat):
    chat = new_chat("batched")
    piped(chat, "hello", MAIL)
    assert chat.view()["status"] == "interrupted"
    done = runwire("chat", "--url", chat.server.url, "--thread", chat.id, lines=["yes"])
    assert f"you> hello\nbatched> {echo('hello')}\n" in done.stdout
    assert len(chat.probe.tools) == 1


def test_a_cut_reply_says_why_live_and_when_reopened(chat):
    live = piped(chat, script(["Half of", chunk(response_metadata={"finish_reason": "length"})]))
    reopened = runwire("chat", "--url", chat.server.url, "--thread", chat.id, lines=[]).stdout
    assert "[cut off at the token limit]" in live and "[cut off at the token limit]" in reopened


def test_edit_patches_the_state_or_says_why_not(chat):
    edits = ["/edit add /feedback very good", "/edit remove /nothing", "/edit", "/state"]
    shown = piped(chat, "/state", "hi", *edits)
    assert chat.view()["state"]["feedback"] == "very good"
    for expected in ("no state yet", "does not apply", "Write /edit", '"feedback": "very good"'):
        assert expected in shown


def test_ctrl_c_stops_the_run_and_then_leaves(chat, terminal):
    screen = terminal(chat).expect("you>").type(HELD).expect("chat> Early")
    screen.press_ctrl_c().expect("[stopped]", "you>")
    assert chat.probe.values("cancelled") == ["mid"]
    screen.type("again").expect(echo("again"), "you>").press_ctrl_c().check_exit()
    assert f"--thread {chat.id}" in screen.text
    check_thread(chat)


def test_a_cut_is_rejoined_with_nothing_shown_twice(chat, proxy, terminal):
    screen = terminal(chat, proxy.url).expect("you>").type(HELD).expect("chat> Early")
    proxy.cut()
    screen.expect("rejoining")
    chat.probe.open()
    screen.expect("late.", "you>").type("/quit").check_exit()
    assert screen.text.count("Early") == 1
    assert len(chat.runs()) == 1


def test_a_thread_reopened_mid_run_can_be_steered_and_edited(chat, terminal):
    chat.submit(script(call("lookup", key="k", gate="tool")))
    chat.probe.reached("tool")
    screen = terminal(chat).expect("-> lookup").type("this too").expect("[steering")
    screen.type("/edit add /count 2")
    chat.probe.open()
    screen.expect("<- value of k", "you> this too", echo("this too"))
    wait_until(lambda: "state: add /count 2" in screen.text, "the edit")
    assert texts(chat.settled()["messages"]).count("this too") == 1


def test_an_approval_decided_elsewhere_clears_the_question(new_chat, terminal):
    chat = new_chat("batched")
    chat.say(MAIL)
    screen = terminal(chat).expect("Approval needed")
    chat.apply("approve", interruptId=chat.approvals()[0]["id"])
    screen.expect("<- sent to a", "you>").type("yes").expect(echo("yes"))
    assert len(chat.probe.tools) == 1


@pytest.mark.parametrize("command", ["chat", "approvals"])
@pytest.mark.server
def test_an_unreachable_server_is_one_line(command):
    url = f"http://127.0.0.1:{free_port()}"
    done = runwire(command, "--url", url)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert url in done.stderr and "runwire serve" in done.stderr


def test_a_wrong_agent_is_one_line_that_names_the_right_one(chat):
    chat.say("hi")
    for arguments in (["nobody"], ["batched", "--thread", chat.id]):
        done = runwire("chat", *arguments, "--url", chat.server.url)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert "chat" in done.stderr


def test_approvals_lists_decides_and_shows_the_audit_trail(new_chat):
    chat = new_chat("batched")
    chat.say(script([call("send_mail", to=to, body="") for to in "ab"]))
    ids = {each["args"]["to"]: each["id"] for each in chat.approvals()}
    assert all(each in approvals(chat).stdout for each in ids.values())
    denied = approvals(chat, "deny", ids["a"], "--reason", "rude", "--actor", "bob")
    assert "still waits" in denied.stdout
    approvals(chat, "approve", ids["b"], "--args", '{"to": "c"}', "--actor", "ann")
    chat.settled()
    assert chat.probe.tools == [("send_mail", {"to": "c", "body": ""})]
    trail = approvals(chat, "--decided").stdout
    for expected in ("bob denied: rude", "ann approved", 'used: {"to": "c"'):
        assert expected in trail
    late = approvals(chat, "approve", ids["a"])
    assert (late.returncode, late.stderr.count("\n")) == (1, 1)


def test_approvals_resolves_and_cancels_questions(chat):
    chat.say(script(call("ask", questions=["Name?"]), call("ask", questions=["Age?"])))
    assert approvals(chat, "resolve", chat.approvals()[0]["id"][:8], "Ann").returncode == 0
    chat.settled()
    assert approvals(chat, "resolve", chat.approvals()[0]["id"], "--cancel").returncode == 0
    assert chat.settled()["status"] == "idle"
    assert chat.probe.tools == [("ask", {"answers": ["Ann"]})]
