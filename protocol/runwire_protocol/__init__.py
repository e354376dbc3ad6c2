"""Runwire's wire rules: events, commands, cursors and the fold. No I/O and no clock."""

from runwire_protocol.event_types import Event
from runwire_protocol.messages import Message
from runwire_protocol.restate import restate
from runwire_protocol.values import Json
from runwire_protocol.view import View, fold

__all__ = ["Event", "Json", "Message", "View", "fold", "restate"]
