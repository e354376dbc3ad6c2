"""A run that this worker is working on, as the worker's threads may see it."""

import time
from dataclasses import dataclass, field

from runwire.engine.isolation.tenant import Tenant
from runwire.runs.worker.runner import Runner
from runwire.runs.worker.suspects import Trial
from runwire.store.leases import Lease, LeasedRun


@dataclass
class Held:
    runner: Runner
    tenant: Tenant
    timeout_seconds: float | None
    began: float = field(default_factory=time.monotonic)
    has_blocked: bool = False
    """It has been found on the event loop while that was stuck."""

    @property
    def leased(self) -> LeasedRun:
        return self.runner.leased

    @property
    def lease(self) -> Lease:
        return self.leased.lease

    @property
    def is_on_loop(self) -> bool:
        return self.tenant.steps_under_way > 0

    @property
    def is_overdue(self) -> bool:
        age_seconds = self.leased.age_seconds + time.monotonic() - self.began
        return self.timeout_seconds is not None and age_seconds > self.timeout_seconds

    def as_trial(self) -> Trial:
        leased = self.leased
        return Trial(leased.suspicions, leased.probation_seconds, time.monotonic() - self.began)
