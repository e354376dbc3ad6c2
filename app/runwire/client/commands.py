"""One method for each command."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, Unpack
from uuid import uuid4

from ag_ui.core import ContentPart, UserMessage

from runwire.client.control import Control
from runwire.client.models import Ack
from runwire.client.transport import given
from runwire.errors import RunwireError

Content: TypeAlias = str | list[ContentPart]


class Rejected(RunwireError):
    """A command that had no effect. `ack.decision` is the one that stands, if one came first."""

    def __init__(self, ack: Ack) -> None:
        super().__init__(ack.error.message if ack.error else "The command was rejected.")
        self.code = ack.error.code if ack.error else "rejected"
        self.ack = ack


class Options(TypedDict, total=False):
    command_id: str
    """Your own id, to make a retry from another process the same command."""
    wait: bool
    """`False` returns as soon as the command is stored."""


def _wire(value: Content) -> Any:
    return UserMessage(id="", content=value).model_dump(mode="json", by_alias=True)["content"]


def user_message(content: Content, message_id: str | None) -> dict[str, Any]:
    return {"id": message_id or uuid4().hex, "content": _wire(content)}


def _waiver(even_if_changed: bool) -> dict[str, Any]:
    return {"evenIfChanged": even_if_changed} if even_if_changed else {}


class Commands:
    """Each method gives the command's final acknowledgement, or raises `Rejected`."""

    _control: Control

    async def stop(
        self, thread_id: str, run_id: str | None = None, **options: Unpack[Options]
    ) -> Ack:
        """Stop one run, or all that is running, queued or paused."""
        return await self._command("stop", thread_id, given(runId=run_id), options)

    async def approve(
        self,
        thread_id: str,
        interrupt_id: str,
        *,
        edited_args: Mapping[str, Any] | None = None,
        even_if_changed: bool = False,
        reason: str | None = None,
        actor: str | None = None,
        **options: Unpack[Options],
    ) -> Ack:
        """Say yes to the question as it was shown, or with `even_if_changed` as it may become.

        `edited_args` replaces all of the call's arguments.
        """
        edited = None if edited_args is None else dict(edited_args)
        fields = given(interruptId=interrupt_id, editedArgs=edited, reason=reason, actor=actor)
        fields |= _waiver(even_if_changed)
        return await self._command("approve", thread_id, fields, options)

    async def deny(
        self,
        thread_id: str,
        interrupt_id: str,
        *,
        reason: str | None = None,
        actor: str | None = None,
        **options: Unpack[Options],
    ) -> Ack:
        """Say no. Code that declares no answer for that is not resumed at all."""
        fields = given(interruptId=interrupt_id, reason=reason, actor=actor)
        return await self._command("deny", thread_id, fields, options)

    async def resolve(
        self,
        thread_id: str,
        interrupt_id: str,
        payload: Any = None,
        *,
        status: Literal["resolved", "cancelled"] = "resolved",
        even_if_changed: bool = False,
        actor: str | None = None,
        **options: Unpack[Options],
    ) -> Ack:
        """Answer an interrupt: `payload` is what `interrupt()` returns in the graph.

        The graph may take any payload for a yes, so say no with `deny`.
        """
        fields = given(interruptId=interrupt_id, status=status, payload=payload, actor=actor)
        fields |= _waiver(even_if_changed)
        return await self._command("resolve", thread_id, fields, options)

    async def steer(
        self,
        thread_id: str,
        content: Content,
        *,
        message_id: str | None = None,
        **options: Unpack[Options],
    ) -> Ack:
        """Put a message into the running turn. It is applied when it enters."""
        message = user_message(content, message_id or options.get("command_id"))
        return await self._command("steer", thread_id, {"message": message}, options)

    async def follow_up(
        self,
        thread_id: str,
        content: Content,
        *,
        message_id: str | None = None,
        **options: Unpack[Options],
    ) -> Ack:
        """Queue a message for after the running turn. It is applied when it enters."""
        message = user_message(content, message_id or options.get("command_id"))
        return await self._command("follow_up", thread_id, {"message": message}, options)

    async def withdraw(self, thread_id: str, message_id: str, **options: Unpack[Options]) -> Ack:
        """Take back a message that is still waiting."""
        return await self._command("withdraw", thread_id, {"messageId": message_id}, options)

    async def edit_state(
        self, thread_id: str, patch: Sequence[Mapping[str, Any]], **options: Unpack[Options]
    ) -> Ack:
        """Change shared state with a JSON Patch."""
        fields = {"patch": [dict(operation) for operation in patch]}
        return await self._command("edit_state", thread_id, fields, options)

    async def retry(self, thread_id: str, **options: Unpack[Options]) -> Ack:
        """Go on from the step at which the last turn failed. The steps before it do not repeat."""
        return await self._command("retry", thread_id, {}, options)

    async def rewind(
        self,
        thread_id: str,
        message_id: str,
        content: Content | None = None,
        **options: Unpack[Options],
    ) -> Ack:
        """Answer a user message again on a new branch, with new `content` if that is given.

        The turn's tools run again, so after a failure use `retry`.
        """
        fields = given(messageId=message_id, content=None if content is None else _wire(content))
        return await self._command("rewind", thread_id, fields, options)

    async def switch_branch(
        self, thread_id: str, branch_id: int, **options: Unpack[Options]
    ) -> Ack:
        return await self._command("switch_branch", thread_id, {"branchId": branch_id}, options)

    async def _command(
        self, kind: str, thread_id: str, fields: dict[str, Any], options: Options
    ) -> Ack:
        command_id = options.get("command_id") or uuid4().hex
        command = {"id": command_id, "type": kind, "threadId": thread_id, **fields}
        ack = await self._control.send(command, wait=options.get("wait", True))
        if ack.status == "rejected":
            raise Rejected(ack)
        return ack
