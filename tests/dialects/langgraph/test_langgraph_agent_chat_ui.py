"""The requests that Agent Chat UI makes, to the letter, with and without sign-in.

Each of its runs but the first names a checkpoint, which is the newest unless the user goes back.
"""

import json
import uuid

import pytest

from tests.support.probe import Probe
from tests.support.script import call, echo, script

MAIL = script(call("send_mail", to="ann", body="Hi"), "It has gone.")
SENDING = {
    "stream_mode": ["values", "messages-tuple", "custom"],
    "stream_subgraphs": True,
    "stream_resumable": True,
    "on_disconnect": "continue",
}
DECIDING = {
    "input": {},
    "stream_mode": ["messages-tuple", "values", "custom"],
    "stream_resumable": False,
    "on_disconnect": "cancel",
}


class Page:
    def __init__(self, server):
        self.http = server.http
        self.id = self.post("/threads", metadata={}).json()["thread_id"]
        self.probe = Probe(server.folder, self.id)

    def post(self, path, **body):
        response = self.http.post(f"/langgraph{path}", json=body)
        assert response.is_success, response.text
        return response

    def history(self):
        return self.post(f"/threads/{self.id}/history", limit=10).json()

    def messages(self):
        return self.history()[0]["values"]["messages"]

    def run(self, checkpoint=None, **body):
        if at := checkpoint or next((state["checkpoint"] for state in self.history()), None):
            body["checkpoint"] = {key: at[key] for key in ("checkpoint_id", "checkpoint_ns")}
        response = self.post(f"/threads/{self.id}/runs/stream", assistant_id="batched", **body)
        assert "event: error" not in response.text, response.text

    def send(self, text, *blocks, before=(), checkpoint=None):
        content = [{"type": "text", "text": text}, *blocks]
        message = {"id": str(uuid.uuid4()), "type": "human", "content": content}
        self.run(checkpoint, input={"messages": [*before, message]}, **SENDING)

    def send_past_calls(self, text):
        """The page makes up a result for each call that has none."""
        made_up = [
            {
                "type": "tool",
                "tool_call_id": each["id"],
                "id": f"do-not-render-{uuid.uuid4()}",
                "name": each["name"],
                "content": "Successfully handled tool call.",
            }
            for each in self.messages()[-1].get("tool_calls", ())
        ]
        self.send(text, before=made_up)

    def checkpoint_before(self, message):
        having = [s for s in self.history() if message["id"] in json.dumps(s["values"])]
        return having[-1]["parent_checkpoint"]


@pytest.fixture(params=[pytest.param("no sign-in", marks=pytest.mark.thorough), "signed in"])
def page(request, sign_in):
    is_open = request.param == "no sign-in"
    return Page(request.getfixturevalue("cluster").api if is_open else sign_in())


def test_it_finds_the_server_and_lists_a_thread_with_its_files(page):
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA", "metadata": {"name": "a"}}
    pdf = {"type": "file", "mimeType": "application/pdf", "data": "JVBE" * 50_000}
    pdf["metadata"] = {"filename": "b.pdf"}

    page.send("Look", image, pdf)

    assert page.http.get("/langgraph/info").is_success
    found = page.post("/threads/search", metadata={"graph_id": "batched"}, limit=100, offset=0)
    [thread] = [thread for thread in found.json() if thread["thread_id"] == page.id]
    assert thread["values"]["messages"][0]["content"][1:] == [image, pdf]
    assert page.probe.inputs[0][-1]["blocks"][1:] == [image, pdf]
    _, *attached = page.http.get(f"/threads/{page.id}").json()["messages"][0]["content"]
    assert [part["metadata"]["filename"] for part in attached] == ["a", "b.pdf"]


EDITED = {"name": "send_mail", "args": {"to": "bob", "body": "Hi"}}


@pytest.mark.parametrize(
    ("decision", "sent_to"),
    [
        ({"type": "approve"}, ["ann"]),
        ({"type": "edit", "edited_action": EDITED}, ["bob"]),
        ({"type": "reject", "message": "Not now."}, []),
    ],
)
def test_it_decides(page, decision, sent_to):
    page.send(MAIL)

    page.run(command={"resume": {"decisions": [decision]}}, **DECIDING)

    assert [arguments["to"] for _, arguments in page.probe.tools] == sent_to
    assert page.history()[0]["next"] == []


@pytest.mark.parametrize("is_marked_as_resolved", [False, True])
def test_its_user_talks_past_an_approval(page, is_marked_as_resolved):
    page.send(MAIL)
    if is_marked_as_resolved:
        page.run(command={"goto": "__end__"}, **DECIDING)

    page.send_past_calls("Never mind")

    assert [message["type"] for message in page.messages()] == [
        "human",
        "ai",
        "tool",
        "human",
        "ai",
    ]
    assert page.messages()[-1]["content"] == echo("Never mind")
    assert page.probe.tools == []


def test_it_edits_regenerates_and_goes_on_in_an_older_branch(page):
    page.send("One")
    first = page.history()[0]
    page.send("Two", checkpoint=page.checkpoint_before(page.messages()[0]))
    _, answer = page.messages()

    page.run(page.checkpoint_before(answer), **SENDING)

    _, again = page.messages()
    assert again["content"] == answer["content"] == echo("Two")
    assert again["id"] != answer["id"]
    page.send("Three", checkpoint=first["checkpoint"])
    assert [m["content"] for m in page.messages()[1::2]] == [echo("One"), echo("Three")]
