"""Cutting a turn short when the repair of its checkpoint fails too."""

from tests.support.script import fail, gate, script

TARGETS = ["unrepairable=tests.runs.worker.graphs:unrepairable"]


def test_a_repair_that_fails_leaves_the_run_its_own_ending(serve, new_chat):
    server = serve(TARGETS)
    failed, stopped = new_chat("unrepairable", server), new_chat("unrepairable", server)

    last = failed.say(script(fail()))[-1].event
    stopped.submit(script(gate("model")))
    stopped.probe.reached("model")
    stopped.apply("stop")

    assert (last["code"], last["message"]) == ("agent_error", "The agent failed (RuntimeError).")
    assert [run["status"] for run in stopped.runs()] == ["cancelled"]
