from typing import get_args

from runwire.runs.control.handlers import handle
from runwire_protocol.commands import StoredCommand


def test_every_command_has_a_handler():
    assert handle.registry.keys() - {object} == set(get_args(StoredCommand))
