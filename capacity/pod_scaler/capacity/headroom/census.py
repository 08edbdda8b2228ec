"""The census: which pods the scheduler refused in a window, by cause."""

from collections import defaultdict

from pod_scaler.capacity.headroom.causes import causes_of
from pod_scaler.capacity.headroom.events import FAILED, SCHEDULED, Events
from pod_scaler.capacity.headroom.record import Cause, Census, Kind, State
from pod_scaler.times import SECOND_MS, Span, format_time

# So that "the last hour" is not a lower bound for the moment that it takes to list the events.
_SLACK_MS = 10 * SECOND_MS


def take_census(source: Events, window: Span) -> Census:
    if source.state is not State.READ:
        return Census(source.state, source.reason)
    start, end = window
    heard = [
        event
        for event in source.events
        if event.reason in (FAILED, SCHEDULED) and event.last_ms >= start and event.first_ms < end
    ]
    if not heard:
        return Census(State.EMPTY, "no event of the scheduler's falls in this window")
    pods: dict[tuple[str, Kind], set[str]] = defaultdict(set)
    for event in heard:
        for cause in causes_of(event.message) if event.reason == FAILED else ():
            pods[cause].add(event.pod)
    short = [refused for (_, kind), refused in pods.items() if kind is Kind.SHORTAGE]
    causes = [Cause(cause, kind, len(refused)) for (cause, kind), refused in pods.items()]
    return Census(
        State.READ,
        pods=len(set().union(*pods.values())),
        shortage_pods=len(set().union(*short)),
        causes=sorted(causes, key=lambda c: (list(Kind).index(c.kind), -c.pods, c.cause)),
        lower_bound=[*_uncovered(source.complete, window), *source.damage],
    )


def _uncovered(complete: Span, window: Span) -> list[str]:
    reasons = []
    if complete[0] > window[0] + _SLACK_MS:
        reasons.append(f"events before {format_time(complete[0])} may have expired")
    if complete[1] < window[1]:
        reasons.append(f"events after {format_time(complete[1])} may not have been collected")
    return reasons
