"""A checkpoint serializer that no value can fail."""

import logging
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Interrupt, Send
from pydantic import BaseModel

from runwire.engine.internals.checkpoints import delta_snapshot, is_delta_snapshot
from runwire_protocol.values import MAX_DEPTH, to_json

logger = logging.getLogger(__name__)


class LenientSerializer(JsonPlusSerializer):
    """Stores what msgpack cannot, such as a lock or a huge integer, as its nearest JSON."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError:
            return super().dumps_typed(self._storable(obj, ()))

    def _storable(self, value: Any, parents: tuple[int, ...]) -> Any:
        try:
            super().dumps_typed(value)
        except TypeError:
            if id(value) in parents or len(parents) > MAX_DEPTH:
                return None
            return self._rebuild(value, (*parents, id(value)))
        return value

    def _rebuild(self, value: Any, parents: tuple[int, ...]) -> Any:
        def storable(item: Any) -> Any:
            return self._storable(item, parents)

        if is_delta_snapshot(value):
            return delta_snapshot(storable(value.value))
        match value:
            case Send():
                return Send(value.node, storable(value.arg))
            case Interrupt():
                schema = value.response_schema
                return Interrupt(storable(value.value), value.id, response_schema=schema)
            case dict():
                return {storable(key): storable(item) for key, item in value.items()}
            case list() | tuple() | set():
                return [storable(item) for item in value]
            case BaseModel():
                return value.model_copy(update={name: storable(item) for name, item in value})
        logger.warning("A %s cannot be checkpointed; storing it as JSON.", type(value).__name__)
        return to_json(value)


SERDE = LenientSerializer()
