"""Ending one attempt at a run as a deploy or a kill would, while its process lives on.

A killed attempt commits nothing more and cleans nothing up. Its lease lapses, and the run is taken
over by the usual path, with a new graph and a new token. A commit under way may still land.
"""

import asyncio

from runwire.runs.worker import worker

LAPSE = "update runwire.runs set due_at = now() where thread_id = %(thread)s and token = %(token)s"
FINISHED_TASKS = "select task_id from runwire.writes where thread_id = %(thread)s and position >= 0"


class Workers:
    def __init__(self):
        self._runners, self._lapsing = {}, set()
        start_attempt = worker.start_attempt

        def noting(node, db, journal, leased, stored):
            self._node = node
            self._runners[leased.lease.thread_id] = start_attempt(node, db, journal, leased, stored)
            return self._runners[leased.lease.thread_id]

        worker.start_attempt = noting

    def forget(self, thread_id):
        self._runners.pop(thread_id, None)

    def hand_over(self, thread_id):
        self._runners[thread_id].signals.leave_at_boundary()

    def hurry(self, thread_id, on_death):
        """Hand the run over in mid-step, as a deploy does whose time is up."""
        on_death()
        self._runners[thread_id].signals.halt("hand_over")

    def kill(self, thread_id, on_death):
        on_death()
        self._kill(self._runners[thread_id])

    def crash(self, thread_id, on_death):
        """Kill the attempt once its next commit has landed, before it hears of that."""
        runner = self._runners[thread_id]

        def die(batch, has_commands):
            on_death()
            self._kill(runner)

        runner._log.mark_committed = die

    def _kill(self, runner):
        runner._log.close()
        if not runner.task.cancelling():
            runner.task.cancel()
            self._lapsing.add(task := asyncio.create_task(self._lapse(runner)))
            task.add_done_callback(self._lapsing.discard)

    async def _lapse(self, runner):
        await asyncio.wait([runner.task])
        thread_id, _, token = runner.leased.lease
        await self._node.db.fetch(LAPSE, {"thread": thread_id, "token": token})

    async def finished_tasks(self, thread_id):
        rows = await self._node.db.fetch(FINISHED_TASKS, {"thread": thread_id})
        return {row["task_id"] for row in rows}
