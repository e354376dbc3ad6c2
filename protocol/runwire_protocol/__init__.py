"""Runwire's wire rules: events, commands, cursors and the fold. No I/O and no clock."""

from runwire_protocol.restate import restate
from runwire_protocol.values import Event, Json, Message
from runwire_protocol.view import View, fold

__all__ = ["Event", "Json", "Message", "View", "fold", "restate"]
