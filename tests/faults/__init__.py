"""Crashes, freezes, deploys and outages, on real processes.

| Module         | Job                                                          |
|----------------|--------------------------------------------------------------|
| `nodes`        | Servers that start quickly and can be told where to die      |
| `crash_points` | The named points around commits, wrapped from outside        |
| `services`     | A Postgres that restarts, PgBouncer and Redis                |
| `graphs`       | Tools with side effects, and the graphs that hold them       |
| `unruly`       | Graphs that exit, crash, spin and block                      |
| `shop`         | A graph that asks, pays and fails, with no care for Runwire  |
"""
