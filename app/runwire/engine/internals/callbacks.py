"""What LangGraph and LangChain tell a callback handler, in tags, metadata and errors.

A *run* here is LangChain's: one call of a node, a model or a tool, which has a `run_id`.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.messages import BaseMessage
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphInterrupt
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.types import Interrupt

from runwire.engine.internals.namespaces import parse_part


class StreamingHandler(StreamMessagesHandler):
    """A handler whose presence makes a model stream its tokens, even under `invoke`.

    LangChain's own marker for this would make every node stream too. A subclass should override
    all the `on_chain_` and `on_llm_` methods and `on_chat_model_start`: the inherited ones only
    fill a stream that nobody reads.
    """

    def __init__(self) -> None:
        super().__init__(lambda _: None, subgraphs=True)

    def hear_pushed(self, on_pushed: Callable[[BaseMessage, Mapping[str, Any]], None]) -> None:
        """Have a function told of each `push_message`, with the metadata of its task."""
        self.stream = lambda chunk: on_pushed(*chunk[2])


class ModelName(NamedTuple):
    provider: str | None
    model: str | None


def current_run_id(config: Mapping[str, Any]) -> UUID | None:
    """Give the id of the run whose code has this config, from `get_config()`."""
    return getattr(config.get("callbacks"), "parent_run_id", None)


def feeds_event_stream(task: asyncio.Task[Any]) -> bool:
    """Tell whether `astream_events` or `astream_log` has started a task, and reads from it."""
    return getattr(task.get_coro(), "__name__", None) == "consume_astream"


def is_node_run(name: str | None, tags: Sequence[str], metadata: Mapping[str, Any]) -> bool:
    """Tell a node's own run from the runs inside it, which inherit its metadata but not its tag."""
    has_step_tag = any(tag.startswith("graph:step:") for tag in tags)
    return has_step_tag and name == metadata.get("langgraph_node")


def is_inside_node(metadata: Mapping[str, Any]) -> bool:
    return "langgraph_node" in metadata


def is_langgraphs_label(label: str) -> bool:
    """Tell whether LangGraph or LangChain gives a tag, or a key of the metadata, a meaning."""
    return label == TAG_NOSTREAM or label.startswith(("graph:step:", "langsmith:", "lc_", "ls_"))


def node_name(metadata: Mapping[str, Any]) -> str:
    return str(metadata["langgraph_node"])


def task_handled_by(metadata: Mapping[str, Any]) -> str | None:
    """Give the id of the task that has failed, if this run is that of its error handler.

    The stream tells of no such task, and its namespace lies inside that of the failed one.
    """
    if tuple(metadata.get("langgraph_path", ()))[-2:] != ("node_error_handler", False):
        return None
    return parse_part(metadata["langgraph_checkpoint_ns"].split("|")[-2]).task_id


def asks_for_structured_output(run: Mapping[str, Any]) -> bool:
    """Tell whether a model call is from `with_structured_output`, or can only give JSON."""
    options, params = run.get("options") or {}, run.get("invocation_params") or {}
    if "ls_structured_output_format" in options or "ls_structured_output_format" in params:
        return True
    wanted = params.get("response_format")
    is_text = not wanted or (isinstance(wanted, Mapping) and wanted.get("type") == "text")
    return not is_text and not params.get("tools")


def tool_node_call_id(metadata: Mapping[str, Any]) -> str | None:
    """Give the id of the nearest call by a `ToolNode` that a run is part of.

    All that the tool runs inherits it, subgraphs too. A tool that a node runs by hand sets none.
    """
    return metadata.get("lc_tool_call_id")


def agent_name(metadata: Mapping[str, Any]) -> str | None:
    """Give the `name` of the nearest `create_agent` graph that a run is part of."""
    return metadata.get("lc_agent_name")


def is_middlewares_own_call(metadata: Mapping[str, Any]) -> bool:
    """Tell whether middleware has marked a model call with `internal_call_metadata()`.

    LangChain's own middleware also tags such a call `nostream`, but a user's may not.
    """
    return "lc_internal_call" in metadata


def model_name(metadata: Mapping[str, Any]) -> ModelName:
    """Name the chat model of a run, as far as its package says."""
    provider, model = metadata.get("ls_provider"), metadata.get("ls_model_name")
    return ModelName(str(provider) if provider else None, str(model) if model else None)


def interrupts_in(error: BaseException) -> Sequence[Interrupt]:
    """Give the interrupts that a run's error carries, if it is a pause."""
    return error.args[0] if isinstance(error, GraphInterrupt) else ()
