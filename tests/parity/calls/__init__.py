"""The script. Importing a module registers its scenes."""

from tests.parity.calls import assistants, crons, forks, kinds, runs, store, streams, threads

__all__ = ["assistants", "crons", "forks", "kinds", "runs", "store", "streams", "threads"]
