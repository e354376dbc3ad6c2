"""What a project's `@auth.on` handlers are told of runs."""

from tests.support.sdk_users import refused, teammate  # noqa: F401

# ruff: noqa: F811


def test_a_handler_can_refuse_a_command_and_a_list_of_runs(teammate):
    ann = teammate()
    bob = teammate(may_not_command=True, verdicts={"threads.search": False})
    thread_id = ann.threads.create()["thread_id"]
    bob.runs.wait(thread_id, "free", input={"topic": "tea"})
    command = {"update": {"topic": "jam"}}

    with refused(403, "forbidden"):
        bob.runs.wait(thread_id, "free", command=command)
    with refused(403, "forbidden"):
        bob.runs.list(thread_id)
    assert ann.runs.wait(thread_id, "free", command=command)["topic"] == "jam"
    assert len(ann.runs.list(thread_id)) == 2
