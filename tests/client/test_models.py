"""The clients' types, which are written from the protocol's models."""

import runpy
from pathlib import Path

import pytest

from runwire.client import Run

WRITER = Path(__file__).parents[2] / "protocol" / "write_client_types.py"


@pytest.mark.server
def test_the_clients_types_are_those_that_the_models_give():
    expected = runpy.run_path(str(WRITER))["client_types"]()

    stale = [path.name for path, text in expected.items() if path.read_text("utf-8") != text]

    assert len(expected) == 2 and not stale, "Run `make types`, and commit what it writes."


def test_a_newer_servers_fields_and_values_are_kept():
    sent = {"id": "r", "threadId": "t", "attempts": 1, "usage": [{"audioTokens": 3}]}
    newer = {"kind": "scheduled", "status": "deferred", "priority": 2}

    run = Run.model_validate(sent | newer | {"createdAt": "2026-01-02T03:04:05Z"})

    assert (run.kind, run.status, run.priority) == ("scheduled", "deferred", 2)
    assert run.usage == [{"audioTokens": 3}] and run.created_at.year == 2026
