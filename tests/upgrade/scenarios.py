"""What is done to the old release. Each function takes `thread(id, agent)`, which gives a chat."""

import jwt

from tests.support.judge import user
from tests.support.waiting import PATIENCE_SECONDS, wait_until

JWT_SECRET = "a secret that only these tests use"
PICTURE = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
DOCUMENT = "JVBERi0xLjQKJSVFT0YK"


def sign_in(server, name):
    server.http.headers["Authorization"] = f"Bearer {jwt.encode({'sub': name}, JWT_SECRET)}"


def decide(chat, verdict, to=None, **fields):
    """Decide the open interrupt, or of several the one whose call has the argument `to`."""
    (asked,) = [a for a in chat.approvals() if to is None or a["args"] == {"to": to}]
    return chat.apply(verdict, interruptId=asked["id"], **fields)


def resolve(chat, payload):
    return decide(chat, "resolve", status="resolved", payload=payload)


def ended(thread):
    chat = thread("finished")
    chat.post(chat.body("use plan rome", state={"topic": "travel"})).finish()
    chat.say("use plan oslo")
    chat.apply("edit_state", patch=[{"op": "replace", "path": "/topic", "value": "holidays"}])
    chat.say("thanks ☃\0")
    chat.server.http.patch(chat.path, json={"name": "Trips"}).raise_for_status()

    thread("failed").say("fail")
    thread("failed_in_a_tool").say("use lookup ann then phone ann")

    chat = thread("stopped")
    _hold_in_the_model(chat)
    chat.apply("stop")

    chat = thread("branches")
    chat.say("use plan rome")
    chat.post(chat.body(user("use plan oslo", "second"))).finish()
    chat.apply("rewind", messageId="second", content="use plan bern")
    chat.settled()

    chat = thread("attachments")
    picture = {"type": "data", "value": PICTURE, "mimeType": "image/gif"}
    document = {"type": "data", "value": DOCUMENT, "mimeType": "application/pdf"}
    parts = [
        {"type": "text", "text": "look"},
        {"type": "image", "source": picture},
        {"type": "document", "source": document, "metadata": {"filename": "bill.pdf"}},
    ]
    chat.post(chat.body(user(parts))).finish()

    thread("memories").say("use remember cy")

    chat = thread("audited", "batched")
    chat.say("use mail ann and mail bob and mail cy")
    decide(chat, "approve", "ann", actor="eve")
    decide(chat, "approve", "bob", actor="eve", editedArgs={"to": "rob"}, reason="A typo.")
    decide(chat, "deny", "cy", actor="max", reason="Not cy.")
    chat.settled()
    chat.say("use mail di")
    chat.apply("stop", actor="max")


def owned(thread, server):
    """`server` checks tokens."""
    for owner, friend in (("ann", "al"), ("bob", "bea")):
        sign_in(server, owner)
        thread(f"memories_of_{owner}").via(server).say(f"use remember {friend}")


def paused(thread):
    thread("node_question", "asking").say("hello")
    thread("tool_question").say("use pay ann")
    thread("subgraph_question", "nested").say("use lookup ann then pay ann")
    thread("breakpoint", "before").say("use lookup ann")
    thread("inbox_to_resolve", "inbox").say("hello")
    thread("inbox_to_approve", "inbox").say("hello")
    thread("effects_in_tools").say("use charge ann and bill bob and pay cy")
    thread("effects_in_a_node", "booking").say("hello")
    for agent in ("batched", "per_call"):
        thread(agent, agent).say("use mail ann and mail bob")

    chat = thread("half_approved")
    chat.say("use pay ann and pay bob")
    decide(chat, "approve", "ann", actor="eve")

    chat = thread("half_denied")
    chat.say("use tip ann and tip bob")
    decide(chat, "deny", "ann", actor="eve")

    chat = thread("second_question", "asking_twice")
    chat.say("hello")
    resolve(chat, "rome")

    chat = thread("one_of_two_approvers", "two_approvers")
    chat.say("use mail ann")
    decide(chat, "approve", actor="eve")

    chat = thread("waiting_messages")
    chat.say("use pay ann")
    chat.offer("steer", message=user("now"))
    chat.offer("follow_up", message=user("later"))

    thread("decided_and_queued").say("use pay ann")


def killed(thread, worker):
    _hold_in_the_model(thread("killed"))
    _hold(thread("killed_after_effects", "booking"), "wait", "node")
    _hold(thread("killed_in_an_effect"), "use wire ann", "tool")
    _hold(thread("killed_in_an_effect_that_asks"), "use refund ann", "tool")
    worker.kill()


def handed_over(thread, worker):
    chats = [thread("handed_over"), thread("handed_over_in_a_subgraph", "nested")]
    for chat in chats:
        _hold(chat, "use visit ann then lookup bob", "tool")

    chats.append(chat := thread("resume_handed_over"))
    chat.say("use pay ann then visit bob then lookup cy")
    decide(chat, "approve")
    chat.probe.reached("tool")

    worker.process.terminate()
    wait_until(lambda: worker.http.get("/readyz").status_code == 503, "the worker to drain")
    for chat in chats:
        chat.probe.open()
    assert worker.process.wait(PATIENCE_SECONDS) == 0


def queued(thread):
    """No worker is left."""
    chat = thread("queued")
    body = chat.body("use plan rome", state={"topic": "travel"})
    assert chat.request(body, {"Prefer": "respond-async"}).status_code == 202
    chat.offer("follow_up", message=user("later"))

    decide(thread("decided_and_queued"), "approve", editedArgs={"to": "anna"})


def _hold(chat, text, gate):
    chat.submit(text)
    chat.probe.reached(gate)


def _hold_in_the_model(chat):
    with chat.post(chat.body("hold")) as stream:
        stream.until("TEXT_MESSAGE_CONTENT")
