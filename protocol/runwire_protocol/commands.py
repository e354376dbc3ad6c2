"""The commands of the control plane."""

from typing import Annotated, Any, Literal

from ag_ui.core import ContentPart, StateDeltaEvent
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    TypeAdapter,
    ValidationError,
    field_validator,
)
from pydantic.alias_generators import to_camel

from runwire_protocol.frames import Id
from runwire_protocol.interrupts.decisions import Cancellation, PayloadDecision, VerdictDecision
from runwire_protocol.parts import known_parts
from runwire_protocol.values import Json

Content = Annotated[str | list[ContentPart], BeforeValidator(known_parts)]
Cursor = Annotated[StrictInt, Field(ge=0, lt=10**18)]
PageSize = Annotated[StrictInt, Field(ge=1, le=1000)]


class Model(BaseModel):
    """Unknown fields are refused: a misspelt `editedArgs` must not approve the original."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")


class ThreadCommand(Model):
    id: Id
    thread_id: Id
    actor: Id | None = None
    """Who sends it, for the audit trail."""


class Stop(ThreadCommand):
    type: Literal["stop"]
    run_id: Id | None = None


class Verdict(ThreadCommand):
    type: Literal["approve", "deny"]
    interrupt_id: Id
    edited_args: Json | None = None
    reason: str | None = None
    even_if_changed: StrictBool | None = None
    """The approval holds even if the graph asks something else when it goes on."""

    @property
    def decision(self) -> VerdictDecision:
        return VerdictDecision.of(
            approved=self.type == "approve",
            edited_args=self.edited_args,
            reason=self.reason,
            even_if_changed=bool(self.even_if_changed),
        )


class Resolve(ThreadCommand):
    type: Literal["resolve"]
    interrupt_id: Id
    status: Literal["resolved", "cancelled"]
    payload: Any = None
    even_if_changed: StrictBool | None = None

    @property
    def decision(self) -> PayloadDecision | Cancellation:
        if self.status == "cancelled":
            return Cancellation()
        return PayloadDecision(self.payload, even_if_changed=bool(self.even_if_changed))


class NewMessage(Model):
    id: Id
    content: Content
    role: Literal["user"] = "user"


class Say(ThreadCommand):
    type: Literal["steer", "follow_up"]
    message: NewMessage


class Withdraw(ThreadCommand):
    type: Literal["withdraw"]
    message_id: Id


class EditState(ThreadCommand):
    type: Literal["edit_state"]
    patch: list[Json]

    @field_validator("patch")
    @classmethod
    def _is_a_patch(cls, patch: list[Json]) -> list[Json]:
        StateDeltaEvent.model_validate({"delta": patch})
        return patch


class Retry(ThreadCommand):
    type: Literal["retry"]


class Rewind(ThreadCommand):
    type: Literal["rewind"]
    message_id: Id
    content: Content | None = None


class SwitchBranch(ThreadCommand):
    type: Literal["switch_branch"]
    branch_id: Annotated[StrictInt, Field(ge=1, lt=2**31)]


class Subscription(ThreadCommand):
    type: Literal["subscribe", "unsubscribe"]
    after: Cursor | None = None
    messages: PageSize | None = None
    """How many of the newest messages a restatement is to hold, if not all."""


StoredCommand = (
    Stop | Verdict | Resolve | Say | Withdraw | EditState | Retry | Rewind | SwitchBranch
)
Command = StoredCommand | Subscription

COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])


def explain(error: ValidationError) -> str:
    """Say in one line what is wrong with a value, without repeating the value."""
    faults = error.errors(include_url=False, include_input=False)[:3]
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))[:300]
        for fault in faults
    )
