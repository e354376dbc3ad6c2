"""The body and options of an AG-UI POST, checked and made plain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ag_ui.core import RunAgentInput
from pydantic import TypeAdapter

from runwire.api.common import validate
from runwire.dialects.agui import old_interrupts
from runwire.dialects.copilotkit.clicks import Click, click_in
from runwire.errors import Refusal
from runwire.runs.control.requests import RunRequest
from runwire_protocol.frames import check_id
from runwire_protocol.frontend import Frontend
from runwire_protocol.known_fields import known_fields
from runwire_protocol.messages import Message
from runwire_protocol.parts import known_parts
from runwire_protocol.values import Json

IfBusy: TypeAlias = Literal["enqueue", "reject", "interrupt", "steer"]

INPUT = TypeAdapter(RunAgentInput)


@dataclass(frozen=True, kw_only=True)
class Post(RunRequest):
    if_busy: IfBusy = "enqueue"
    """What becomes of a new turn if the thread is running or paused."""
    catch_up: bool = True
    """If the posted messages are not the thread's transcript, the answer puts them right."""
    by_address: bool = False
    """The answer names large attachments and results by address."""
    click: Click | None = None
    """A click on an A2UI surface. Its two messages are among `messages`."""
    draws_surfaces: bool = False
    """The answer has A2UI's surfaces, since no middleware stands between it and the page."""

    @property
    def has_only_state(self) -> bool:
        """It has state, and neither a user message nor a decision: the graph runs on the state."""
        has_user_message = any(message["role"] == "user" for message in self.messages)
        return bool(self.state) and not (has_user_message or self.resume or self.click)

    def fingerprint(self, taken: Sequence[Message]) -> Json:
        summed_up = super().fingerprint(taken)
        return summed_up | {"click": self.click.id} if self.click else summed_up

    def matches(self, fingerprint: Json) -> bool:
        is_other_click = self.click is not None and self.click.id != fingerprint.get("click")
        return not is_other_click and super().matches(fingerprint)


def parse_post(
    body: object,
    *,
    cursor: int | None = None,
    state_cursor: int | None = None,
    rejoin: bool = False,
    if_busy: IfBusy = "enqueue",
    catch_up: bool = True,
    by_address: bool = False,
) -> Post:
    given = validate(INPUT, _with_known_parts(body))
    messages = {m.id: known_fields(m) for m in given.messages if m.role != "activity"}
    for message in messages.values():
        _drop_malformed_marks(message)
    resume = known_fields(given.resume or [])
    interrupt_ids = [entry["interruptId"] for entry in resume]
    try:
        for one in (given.thread_id, given.run_id, *messages, *interrupt_ids):
            check_id(one)
    except ValueError as error:
        raise Refusal(422, "invalid_id", f"Not a valid id: {error}.") from None
    if not isinstance(given.state, dict | None):
        raise Refusal(422, "invalid_state", "`state` must be an object.")
    frontend = _frontend_of(given)
    _refuse_mcp_request(frontend)
    posted, click = list(messages.values()), click_in(frontend, given.run_id)
    return Post(
        thread_id=given.thread_id,
        run_id=given.run_id,
        messages=click.among(posted) if click else posted,
        state=given.state or {},
        resume=resume or old_interrupts.resume_in(frontend.get("forwardedProps", {})),
        frontend=frontend,
        thread_metadata=_thread_metadata_in(frontend),
        cursor=cursor,
        state_cursor=state_cursor,
        rejoin=rejoin,
        if_busy=if_busy,
        catch_up=catch_up,
        by_address=by_address,
        click=click,
    )


def _refuse_mcp_request(frontend: Frontend) -> None:
    """An MCP app asks its server for something by a POST that only looks like a run's."""
    if "__proxiedMCPRequest" in frontend.get("forwardedProps", {}):
        reason = (
            "`forwardedProps.__proxiedMCPRequest` is not served: Runwire connects to no MCP "
            "server. MCP Apps need CopilotKit's Node runtime, with its `mcpApps` option."
        )
        raise Refusal(422, "not_served", reason)


def _with_known_parts(body: object) -> object:
    if not isinstance(body, dict) or not isinstance(body.get("messages"), list):
        return body
    return body | {"messages": [_known_parts_of(message) for message in body["messages"]]}


def _known_parts_of(message: object) -> object:
    if isinstance(message, dict) and isinstance(message.get("content"), list):
        return message | {"content": known_parts(message["content"])}
    return message


def _drop_malformed_marks(message: Json) -> None:
    for holder in (message, *message.get("toolCalls", ())):
        if not isinstance(holder.get("metadata", {}).get("runwire", {}), dict):
            del holder["metadata"]["runwire"]


def _thread_metadata_in(frontend: Frontend) -> Json:
    """The name is that of AG-UI's own client for LangGraph."""
    metadata = frontend.get("forwardedProps", {}).get("threadMetadata")
    if not isinstance(metadata, dict | None):
        raise Refusal(422, "invalid_request", "`forwardedProps.threadMetadata` must be an object.")
    return metadata or {}


def _frontend_of(given: RunAgentInput) -> Frontend:
    frontend = Frontend()
    if given.tools:
        frontend["tools"] = known_fields(given.tools)
    if given.context:
        frontend["context"] = known_fields(given.context)
    if given.forwarded_props and isinstance(given.forwarded_props, dict):
        frontend["forwardedProps"] = given.forwarded_props
    return frontend
