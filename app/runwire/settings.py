"""The `RUNWIRE_*` settings."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from runwire.errors import Refusal, SetupError
from runwire_protocol.values import MAX_DEPTH

Role = Literal["all", "api", "worker"]

_MIB = 2**20
_LIMITS = {
    "max_body_bytes": (413, "body_too_large", "bytes in a request's body"),
    "max_attachment_bytes": (413, "attachment_too_large", "bytes in an attachment"),
    "max_socket_message_bytes": (413, "message_too_large", "bytes in a socket message"),
    "max_json_depth": (422, "json_too_deep", "levels of JSON"),
    "max_json_values": (413, "json_too_large", "values in a JSON document"),
    "max_patch_operations": (413, "patch_too_large", "operations in a patch"),
    "max_metadata_bytes": (413, "metadata_too_large", "bytes in a thread's metadata"),
    "max_context_bytes": (413, "context_too_large", "bytes in a run's context"),
    "max_commands_per_second": (429, "too_many_commands", "commands a second"),
    "max_queued_runs": (429, "queue_full", "runs and commands waiting on a thread"),
    "max_user_runs": (429, "too_many_runs", "unfinished runs for a user"),
    "max_user_schedules": (429, "too_many_schedules", "schedules for a user"),
    "max_ownerless_schedules": (429, "too_many_schedules", "schedules with no owner"),
    "max_schedule_bytes": (413, "schedule_too_large", "bytes in a schedule's input"),
    "max_user_assistants": (429, "too_many_assistants", "saved assistants for a user"),
    "max_ownerless_assistants": (429, "too_many_assistants", "saved assistants with no owner"),
    "max_assistant_versions": (429, "too_many_versions", "versions of an assistant"),
    "max_user_streams": (429, "too_many_streams", "open streams and sockets for a user"),
    "max_user_memories": (429, "too_many_memories", "memories for a user"),
    "max_memory_bytes": (413, "memory_too_large", "bytes in a memory that a client puts"),
    "max_log_bytes": (500, "log_too_large", "bytes in a run's log"),
    "max_log_events": (500, "too_many_events", "events and tokens in a run"),
    "max_burst_events": (500, "too_many_events", "events with no await between them"),
    "max_step_bytes": (500, "step_too_large", "bytes stored by one step"),
    "max_value_bytes": (500, "value_too_large", "bytes in one value"),
}


class Settings(BaseSettings):
    """Each field is read from the environment as `RUNWIRE_<NAME>` unless it is passed in."""

    model_config = SettingsConfigDict(
        env_prefix="RUNWIRE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: str | None = Field(default=None, repr=False)
    data_dir: Path = Path(".runwire")
    migrate: bool = True
    pool_size: int = Field(default=10, ge=2)
    redis_url: str | None = Field(default=None, repr=False)
    role: Role = "all"
    lease_seconds: float = Field(default=10, gt=0)
    stuck_seconds: float = Field(default=15, gt=0)
    poll_seconds: float = Field(default=0.5, gt=0)
    drain_seconds: float = Field(default=20, ge=0)
    heartbeat_seconds: float = Field(default=10, gt=0, le=15)
    max_attempts: int = Field(default=5, ge=1)
    max_runs: int = Field(default=500, ge=1)
    step_budget: int = Field(default=1600, ge=1)
    catch_up_seconds: float = Field(default=300, gt=0)
    cors_origins: Annotated[list[str] | None, NoDecode] = None
    webhook_urls: Annotated[list[str], NoDecode] = Field(default=[], repr=False)
    webhook_secret: SecretStr | None = None
    retention_days: float | None = Field(default=None, gt=0)
    log_format: Literal["text", "json"] = "text"

    jwt_secret: SecretStr | None = Field(default=None, min_length=1)
    jwks_url: HttpUrl | None = Field(default=None, repr=False)
    jwt_audience: str | None = None
    jwt_issuer: str | None = None
    secret_key: Annotated[list[Annotated[SecretStr, Field(min_length=32)]], NoDecode] = []
    recheck_seconds: float = Field(default=60, gt=0)
    operators: Annotated[list[str], NoDecode] = []
    no_auth: bool = False
    allowed_hosts: Annotated[list[str], NoDecode] = []

    max_body_bytes: int = Field(default=64 * _MIB, ge=1)
    max_attachment_bytes: int = Field(default=25 * _MIB, ge=1)
    max_socket_message_bytes: int = Field(default=16 * _MIB, ge=1)
    max_json_depth: int = Field(default=MAX_DEPTH, ge=1, le=MAX_DEPTH)
    max_json_values: int = Field(default=500_000, ge=1)
    max_patch_operations: int = Field(default=10_000, ge=1)
    max_metadata_bytes: int = Field(default=32 * 1024, ge=1)
    max_context_bytes: int = Field(default=256 * 1024, ge=1)
    max_commands_per_second: int = Field(default=100, ge=1)
    max_queued_runs: int = Field(default=200, ge=1)
    max_user_runs: int = Field(default=500, ge=1)
    max_user_schedules: int = Field(default=500, ge=1)
    max_ownerless_schedules: int = Field(default=10_000, ge=1)
    max_schedule_bytes: int = Field(default=_MIB, ge=1)
    max_user_assistants: int = Field(default=500, ge=1)
    max_ownerless_assistants: int = Field(default=10_000, ge=1)
    max_assistant_versions: int = Field(default=1000, ge=1)
    max_user_streams: int = Field(default=500, ge=1)
    max_user_memories: int = Field(default=10_000, ge=1)
    max_memory_bytes: int = Field(default=256 * 1024, ge=1)
    max_log_bytes: int = Field(default=512 * _MIB, ge=1)
    max_log_events: int = Field(default=1_000_000, ge=1)
    max_burst_events: int = Field(default=50_000, ge=1)
    max_step_bytes: int = Field(default=512 * _MIB, ge=1)
    max_value_bytes: int = Field(default=256 * _MIB, ge=1)
    stall_seconds: float = Field(default=60, gt=0)

    @field_validator(
        "cors_origins", "webhook_urls", "operators", "allowed_hosts", "secret_key", mode="before"
    )
    @classmethod
    def _split(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @property
    def checks_tokens(self) -> bool:
        return bool(self.jwt_secret or self.jwks_url)

    def check(self, limit: str, amount: int) -> None:
        """Refuse an amount that is past the limit of that name."""
        if amount > getattr(self, limit):
            raise self.refusal(limit)

    def refusal(self, limit: str) -> Refusal:
        status, code, what = _LIMITS[limit]
        name, most = f"RUNWIRE_{limit.upper()}", getattr(self, limit)
        return Refusal(status, code, f"The limit is {most} {what} ({name}).", limit=name)


def read_settings() -> Settings:
    """Read the environment, and name the variable at fault if that fails."""
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        name = f"RUNWIRE_{str(first['loc'][0]).upper()}"
        raise SetupError(f"{name} is not valid: {first['msg']}. Correct it or unset it.") from None
