from typing import get_args

from runwire.runs.control.handlers import handle
from runwire_protocol.commands import StoredCommand
from runwire_protocol.statuses import CommandType


def test_every_command_has_a_handler():
    assert handle.registry.keys() - {object} == set(get_args(StoredCommand))


def test_every_commands_type_is_a_command_type():
    types = [get_args(model.model_fields["type"].annotation) for model in get_args(StoredCommand)]

    assert {name for names in types for name in names} == set(get_args(CommandType))
