"""Log lines, as text or JSON, that name the thread and run on whose behalf they were written."""

import json
import logging
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

from opentelemetry import trace

log_context: ContextVar[Mapping[str, object]] = ContextVar("runwire", default=MappingProxyType({}))
"""Fields for every line that the current task logs."""

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def use_format(log_format: str) -> None:
    """Make `text` or `json` the form of all that this process logs to stderr."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if log_format == "json" else _TextFormatter())
    logging.basicConfig(handlers=[handler], force=True)


class JsonFormatter(logging.Formatter):
    """One object on each line. An app that mounts Runwire can put it on its own handlers."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if (span := trace.get_current_span().get_span_context()).is_valid:
            line["trace_id"] = trace.format_trace_id(span.trace_id)
            line["span_id"] = trace.format_span_id(span.span_id)
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        extra = {key: value for key, value in vars(record).items() if key not in _BUILT_IN}
        fields = {**log_context.get(), **extra}
        return json.dumps(line | {k: v for k, v in fields.items() if k not in line}, default=str)


class _TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        fields = "".join(f" {key}={value!r}" for key, value in log_context.get().items())
        return super().formatMessage(record) + fields
