"""Only a server that nobody else is known to reach lets LangGraph's SDK set any context."""

from types import SimpleNamespace

import pytest

from runwire.cli.serve.node import _settings_for


@pytest.mark.parametrize(
    ("is_local", "variables", "is_open"),
    [
        (True, {}, True),
        (False, {}, False),
        (True, {"ALLOWED_HOSTS": "chat.example"}, False),
        (True, {"NO_AUTH": "true"}, False),
        (True, {"ANY_CONTEXT": "false"}, False),
        (False, {"ANY_CONTEXT": "true"}, True),
    ],
)
def test_the_default_follows_who_can_reach_the_server(monkeypatch, is_local, variables, is_open):
    for name, value in variables.items():
        monkeypatch.setenv(f"RUNWIRE_{name}", value)
    options = SimpleNamespace(needs_auth=False, host="127.0.0.1", role=None, is_local=is_local)

    assert _settings_for(options, project=None).any_context is is_open
