"""`command.resume` through the real SDK. It is a decision like any other."""

import pytest
from langgraph_sdk import get_client
from langgraph_sdk.errors import ConflictError, UnprocessableEntityError

from tests.dialects.langgraph.assistants.test_assistants import example_under
from tests.dialects.langgraph.runs.conftest import texts
from tests.support import docs
from tests.support.script import DONE, call, gate, script

ANN, BOB = (call("send_mail", to=name, body="Hi") for name in ("ann", "bob"))
APPROVE = {"decisions": [{"type": "approve"}]}


def ids_in(result):
    return [interrupt["id"] for interrupt in result["__interrupt__"]]


def test_a_second_click_does_not_answer_the_next_question(sdk_thread):
    thread = sdk_thread()
    paused = thread.wait(script(call("ask", questions=["Who?", "When?"])))
    assert [interrupt["value"] for interrupt in paused["__interrupt__"]] == ["Who?"]
    assert thread.wait() == paused
    [first] = ids_in(paused)

    second = thread.resume({first: "Ann"})
    assert thread.resume({first: "Ann"}) == second
    with pytest.raises(ConflictError, match="UnknownInterruptError"):
        thread.create(command={"resume": {first: "Ann"}}, strict_resume=True)

    done = thread.resume(False)
    assert thread.resume("Late") == done
    assert thread.probe.tools == [("ask", {"answers": ["Ann", False]})]


def test_a_second_click_joins_the_first_and_a_contrary_one_is_refused(sdk_thread):
    thread = sdk_thread("batched")
    thread.wait(script(ANN, [gate("after"), DONE]))
    run_id = thread.create(command={"resume": APPROVE})
    thread.probe.reached("after")

    assert thread.create(command={"resume": APPROVE}) == run_id
    with pytest.raises(ConflictError, match="already resolved"):
        thread.create(command={"resume": {"decisions": [{"type": "reject"}]}})
    thread.probe.open()
    assert (texts(thread.join(run_id))[-1], len(thread.probe.tools)) == (DONE, 1)


def test_the_middlewares_decisions_are_checked_and_recorded(sdk_thread, new_chat):
    thread = sdk_thread("batched")
    [asked] = thread.wait(script([ANN, BOB]))["__interrupt__"]
    assert len(asked["value"]["action_requests"]) == 2
    edit = {
        "type": "edit",
        "edited_action": {"name": "send_mail", "args": {"to": "cy", "body": "!"}},
    }
    other_tool = {"type": "edit", "edited_action": {"name": "pay", "args": {}}}
    no = {"type": "reject", "message": "Not Bob."}
    for decisions in ([edit], [edit, {"type": "maybe"}], [no, other_tool]):
        with pytest.raises(UnprocessableEntityError):
            thread.create(command={"resume": {"decisions": decisions}})

    result = thread.resume({"decisions": [edit, no]})

    assert thread.probe.tools == [("send_mail", {"to": "cy", "body": "!"})]
    assert "Not Bob." in str(texts(result))
    assert len(new_chat("batched", thread_id=thread.id).approvals("decided")) == 2


def test_several_questions_are_answered_by_their_ids(sdk_thread):
    thread = sdk_thread("per_call")
    one, other = ids_in(thread.wait(script([ANN, BOB])))
    with pytest.raises(UnprocessableEntityError, match="Several"):
        thread.create(command={"resume": {"type": "approve"}})

    assert ids_in(thread.resume({one: {"type": "approve"}})) == [other]
    assert texts(thread.resume({"type": "reject"}))[-1] == DONE
    assert len(thread.probe.tools) == 1


def test_no_input_passes_a_breakpoint(sdk_thread):
    thread = sdk_thread("before")
    thread.wait(script(ANN))
    assert thread.probe.tools == []
    assert (texts(thread.wait())[-1], len(thread.probe.tools)) == (DONE, 1)


def test_each_of_several_approvers_counts_once(sdk_thread):
    thread = sdk_thread("two_approvers")
    paused = thread.wait(script(ANN))
    with pytest.raises(UnprocessableEntityError, match="actor"):
        thread.create(command={"resume": APPROVE})

    for _ in range(2):
        assert thread.resume(APPROVE, metadata={"actor": "ann"}) == paused
    assert thread.probe.tools == []
    assert texts(thread.resume(APPROVE, metadata={"actor": "bob"}))[-1] == DONE


def test_the_policy_says_who_may_resume(sdk_thread):
    owner = sdk_thread("batched", user="ann")
    owner.wait(script(call("send_mail", to="everyone", body="Hi")))
    watcher = sdk_thread("batched", user="cy", thread_id=owner.id, roles=["support"])
    manager = sdk_thread("batched", user="bob", thread_id=owner.id, roles=["support", "manager"])
    for refused, options in [(owner, {}), (watcher, {}), (manager, {"input": {"messages": "Hi"}})]:
        with pytest.raises(Exception, match=r"Someone else|only watch"):
            refused.create(**options or {"command": {"resume": APPROVE}})
    blind = sdk_thread("batched", user="di", thread_id=owner.id, roles=["manager"])
    with pytest.raises(Exception, match="no such thread"):
        blind.resume(APPROVE)
    assert owner.statuses() == ["success"]

    assert texts(manager.resume(APPROVE))[-1] == DONE
    assert len(owner.probe.tools) == 1


async def test_the_example_of_the_docs(serve, tmp_path):
    server = serve([f"{docs.write_files(tmp_path, 'jobs.md')}/invoices.py:pay"])
    async with get_client(url=f"{server.url}/langgraph") as client:
        await eval(example_under("Runs"), {"client": client})
