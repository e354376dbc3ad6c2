"""Record the scenarios on the code of a commit: `python -m tests.upgrade.record COMMIT`."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.chat import Chat
from tests.support.postgres import create_database, temporary_postgres
from tests.support.server import ROOT
from tests.upgrade import recording, scenarios
from tests.upgrade.release import OldServer, unpack

# Longer than a recording takes, so that no run moves unless a scenario moves it.
NEVER_SECONDS = 600


def record(commit, folder, database):
    code, chats = unpack(commit, folder / "code"), {}
    with ExitStack() as stack:

        def start(role, **settings):
            return stack.enter_context(OldServer(code, database, folder, role, **settings))

        def start_worker():
            return start("worker", lease_seconds=NEVER_SECONDS, drain_seconds=NEVER_SECONDS)

        def thread(thread_id, agent="chat"):
            if thread_id not in chats:
                chats[thread_id] = stack.enter_context(Chat(api, agent, thread_id=thread_id))
            return chats[thread_id]

        api, worker = start("api"), start_worker()
        scenarios.ended(thread)
        scenarios.owned(thread, start("api", jwt_secret=scenarios.JWT_SECRET))
        scenarios.paused(thread)
        for chat in chats.values():
            chat.log()  # It ends when the thread is at rest.
        scenarios.killed(thread, worker)
        scenarios.handed_over(thread, start_worker())
        scenarios.queued(thread)
        answers = {
            name: recording.read_routes(chat) | {"did": chat.probe.values("did")}
            for name, chat in chats.items()
        }
    return recording.save(commit, database, answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    commit = parser.parse_args().commit
    with tempfile.TemporaryDirectory() as folder, temporary_postgres() as postgres:
        saved = record(commit, Path(folder).resolve(), create_database(postgres))
    for file in sorted(saved.iterdir()):
        text = file.read_text()
        assert folder not in text and str(ROOT) not in text, f"{file} holds a local path."
        print(f"{file.relative_to(ROOT)}: {len(text):,} characters")


if __name__ == "__main__":
    main()
