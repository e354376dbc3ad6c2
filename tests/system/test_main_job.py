"""What Runwire is for, from end to end."""

from tests.support.checks import check_thread
from tests.support.events import outcome, roles, texts, tool_calls
from tests.support.script import call, gate, script

MAIL = {"to": "ann@example.com", "body": "Your refund is on its way."}


def test_an_agent_is_streamed_cut_rejoined_approved_and_finished(new_chat, proxy):
    chat = new_chat("batched")
    tab = chat.tab(proxy.url)
    tab.start(script(["I will", gate("mid"), " write to Ann.", call("send_mail", **MAIL)], "Sent."))
    tab.until_text("I will")

    proxy.cut()
    assert tab.wait_end().error

    tab.start().until("RUN_STARTED")
    chat.probe.open("mid")
    assert outcome(tab.finish().events) == "interrupt"
    assert texts(tab.messages, "assistant") == ["I will write to Ann."]
    assert tool_calls(tab.messages) == [("send_mail", MAIL)]
    assert chat.probe.tools == []

    (interrupt,) = tab.interrupts
    ack = chat.apply("approve", interruptId=interrupt["id"])
    tab.load()

    assert tab.interrupts == []
    assert roles(tab.messages) == ["user", "assistant", "tool", "assistant"]
    assert texts(tab.messages)[-2:] == ["sent to ann@example.com", "Sent."]
    assert chat.probe.tools == [("send_mail", MAIL)]
    assert len(chat.probe.inputs) == 2
    assert [run["status"] for run in chat.runs()] == ["interrupted", "succeeded"]
    assert chat.runs()[-1]["id"] == ack["runId"]
    check_thread(chat, tab)
