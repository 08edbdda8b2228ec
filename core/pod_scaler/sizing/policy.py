"""From a workload's facts to the request and limit that it needs."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from pydantic import BeforeValidator, Field, PlainSerializer

from pod_scaler.sizing.quantity import GIB, MEMORY, MIB, Amount, Resource
from pod_scaler.sizing.schema import Schema
from pod_scaler.sizing.summary import Summary, Usage, limit_after_starving

# A kill proves need above the limit that the run died at, but not how far above.
STARVED_REQUEST_FACTOR = 1.2


def _whole_amount(resource: Resource, quantity: Any) -> int:
    amount = math.floor(resource.parse(str(quantity)))
    if amount < 0 or (resource is Resource.MEMORY and 0 < amount < MIB):
        raise ValueError(f"{quantity} is too small; is its unit missing?")
    return amount


Millicores = Annotated[
    int,
    BeforeValidator(partial(_whole_amount, Resource.CPU)),
    PlainSerializer(Resource.CPU.quantity),
]
Bytes = Annotated[
    int,
    BeforeValidator(partial(_whole_amount, Resource.MEMORY)),
    PlainSerializer(Resource.MEMORY.quantity),
]


class Caps(Schema):
    cpu: Millicores = 10_000
    memory: Bytes = 64 * GIB


class Floors(Schema):
    cpu: Millicores = 0
    memory: Bytes = 0


class Margins(Schema):
    """Added to the policy's figure, as a fraction of it."""

    cpu: float = Field(0, ge=0, le=10)
    memory: float = Field(0, ge=0, le=10)


class Policy(Schema):
    name: Literal["peaks", "pooled-p80"] = "peaks"
    caps: Caps = Caps()
    floors: Floors = Floors()
    margins: Margins = Margins()
    min_runs: int = Field(1, ge=1)
    resources: tuple[Resource, ...] = tuple(Resource)
    # Parallel builds use any idle core and throttle at any limit, so neither proves a need.
    max_cpu_growth: int = Field(10, ge=1)
    raise_throttled_cpu_limits: bool = False
    # Raises may fill a ResourceQuota up to this share of it. The rest is kept for pods as written.
    quota_share: float = Field(0, ge=0, le=1)

    def overridden(self, override: "Policy | None") -> "Policy":
        """This policy with the settings that `override` spells out."""
        if override is None:
            return self
        settings = self.model_dump()
        for key, value in override.model_dump(exclude_unset=True).items():
            settings[key] = settings[key] | value if isinstance(value, dict) else value
        return Policy.model_validate(settings)


Estimator = Callable[[Usage], float | None]


def peaks(usage: Usage) -> float | None:
    """max * (1.05 + min(1, 2.5/n)) + 32 MiB: generous while n is small."""
    if usage.peak is None or not usage.measured_runs:
        return usage.peak
    return usage.peak * (1.05 + min(1, 2.5 / usage.measured_runs)) + 32 * MIB


def pooled_p80(usage: Usage) -> float | None:
    """1.2 * the 80th percentile of all runs' samples."""
    return None if usage.p80 is None else 1.2 * usage.p80


ESTIMATORS: dict[str, dict[Resource, Estimator]] = {
    "peaks": {Resource.CPU: pooled_p80, Resource.MEMORY: peaks},
    "pooled-p80": {Resource.CPU: pooled_p80, Resource.MEMORY: pooled_p80},
}


class Size(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What one resource of a workload needs, in millicores or bytes."""

    wanted: int  # the request before the cap
    cap: int
    starved_at: int = 0
    starved_limit: int = 0
    used: int = 0
    used_limit: int = 0

    @property
    def request(self) -> int:
        return min(self.wanted, self.cap)

    @property
    def capped(self) -> bool:
        return max(self.wanted, self.starved_limit) > self.cap

    def limit_for(self, written: Amount) -> Amount:
        """The limit needed in place of `written`, before the cap: the same, without evidence."""
        if not written:
            return 0  # The runtime takes 0 as no limit, so any other figure would be a lower one.
        needed = written
        if written <= self.starved_at:
            needed = max(needed, self.starved_limit)
        if written < self.used:
            needed = max(needed, self.used_limit)
        return needed


class Sizer:
    """A policy's settings for one resource, read once for many workloads."""

    def __init__(self, resource: Resource, policy: Policy) -> None:
        self.resource = resource
        self._min_runs = policy.min_runs if resource in policy.resources else math.inf
        self._estimator = ESTIMATORS[policy.name][resource]
        self._heeds_starving = resource is MEMORY or policy.raise_throttled_cpu_limits
        self._factor: float = 1 + getattr(policy.margins, resource)
        self._floor: int = max(getattr(policy.floors, resource), resource.step)
        self._cap: int = getattr(policy.caps, resource)

    def size(self, summary: Summary) -> Size | None:
        """None if the policy leaves the resource alone, or there is too little to go on."""
        if summary.runs < self._min_runs:
            return None
        resource = self.resource
        usage: Usage = getattr(summary, resource.key)
        estimate = self._estimator(usage)
        starved_at = usage.starved_at if self._heeds_starving else 0
        if estimate is None and not starved_at:
            return None
        wanted = resource.round_up(
            max((estimate or 0) * self._factor, starved_at * STARVED_REQUEST_FACTOR, self._floor)
        )
        starved_limit = limit_after_starving(resource, starved_at) if starved_at else 0
        # A limit that runs rely on is held as it is: JVMs, Go and the page cache fill all they get.
        relied_on = usage.held >= usage.used
        used_limit = usage.held if relied_on else max(wanted, resource.round_up(usage.peak or 0))
        return Size(wanted, self._cap, starved_at, starved_limit, usage.used, used_limit)


def size(summary: Summary, resource: Resource, policy: Policy) -> Size | None:
    return Sizer(resource, policy).size(summary)
