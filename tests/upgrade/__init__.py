"""Threads that a released Runwire wrote must open whole and go on.

| Part        | Job                                                              |
|-------------|------------------------------------------------------------------|
| `graphs`    | The graphs that both releases serve                              |
| `scenarios` | What is done to the old release, one thread for each case        |
| `release`   | Servers that run the code of a commit                            |
| `recording` | Saving and loading a database, with what the routes answered     |
| `record`    | `python -m tests.upgrade.record COMMIT` writes `recorded/COMMIT` |

Record again only to add a scenario or a release, and never edit a recording.
"""

RELEASE = "ff6dc5c"
AGENTS = (
    *("chat", "before", "nested", "batched", "per_call", "two_approvers"),
    *("asking", "asking_twice", "inbox", "booking"),
)
TARGETS = [f"{name}=tests.upgrade.graphs:{name}" for name in AGENTS]
