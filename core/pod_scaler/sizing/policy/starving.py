"""What follows from runs that were OOM-killed, or throttled, at their limit."""

from collections.abc import Sequence
from typing import NamedTuple

from pod_scaler.kube.quantity import CPU, MEMORY
from pod_scaler.sizing.history.summary import Kill, Summary, Usage, limit_after_starving

# A run stayed far below a kill if it used less than this share of the kill's level.
_FAR_BELOW = 0.5
# A node or a cap may trim a doubling. It counts as one if the level grew by this factor.
LEAST_DOUBLING = 1.5


class Starving(NamedTuple):
    """The conclusions from a workload's starved runs, in millicores or bytes."""

    # The largest level at which a run starved, and the limit that replaces one up to that level.
    level: int
    limit: int
    # The same limit for a pod whose request has to equal it.
    tied_limit: int
    # The level that the request has to pass, or 0.
    in_force: int
    futile: bool = False
    # What would follow instead if a bound allowed no more than `level`.
    if_bounded: "Starving | None" = None


NOT_STARVED = Starving(0, 0, 0, 0)


def after_throttling(usage: Usage) -> Starving:
    limit = limit_after_starving(CPU, usage.starved_at)
    return Starving(usage.starved_at, limit, limit, usage.starved_at)


def after_kills(summary: Summary, max_doublings: int) -> Starving:
    """Doubles the limit of the worst kill, unless so many doublings in a row have not helped.

    It reads only the kills' levels and times, so a kill says the same whoever reported it.
    """
    kills, through = summary.kills, summary.last_through
    level = summary.memory.starved_at
    limit = limit_after_starving(MEMORY, level)
    # A status gives whole seconds. Within one, a kill at a lower limit came before the raised run.
    since = through.at_ms, through.limit_bytes
    in_a_row = [kill for kill in kills if (kill.at_ms, kill.level_bytes) >= since]
    reached, doublings = _climb(in_a_row or kills, max_doublings)
    held = level if reached == level else limit
    unfed = Starving(level, held, min(through.limit_bytes, held), 0, futile=bool(in_a_row))
    # A run that gets through with no more than a leak had shows it mended, and earns no raise.
    if doublings >= max_doublings and (in_a_row or through.limit_bytes <= reached):
        return unfed
    # Where a bound stops the climb, each further kill there stands for a doubling.
    at_level = sum(kill.level_bytes == level for kill in in_a_row)
    spent = 0 < at_level < len(in_a_row) and doublings + at_level > max_doublings
    in_force = _in_force(summary)
    # Samples can miss the spike that kills, so a tied limit is given up only after a lone kill.
    tied_limit = limit if in_force or len(kills) > 1 else 0
    return Starving(level, limit, tied_limit, in_force, if_bounded=unfed if spent else None)


def _climb(kills: Sequence[Kill], max_doublings: int) -> tuple[int, int]:
    """The highest level of these kills, and the number of our doublings that led up to it.

    Pods that ran side by side die at one level, and add nothing. A level that no raise of ours
    could have given was written by the job's owner, and the count starts again there.
    """
    reached = counted = doublings = 0
    for level in sorted({kill.level_bytes for kill in kills}):
        ours = reached and doublings < max_doublings
        if not ours or level > limit_after_starving(MEMORY, reached):
            counted, doublings = level, 0
        elif level >= LEAST_DOUBLING * counted:
            counted, doublings = level, doublings + 1
        reached = level
    return reached, doublings


def _in_force(summary: Summary) -> int:
    """The largest level of a kill that has not lapsed, or 0.

    A kill lapses when the newest ten runs all came after it and stayed far below it. One that a
    later kill has equalled goes with that kill.
    """
    later = in_force = 0
    for kill in reversed(summary.kills):
        if kill.level_bytes > later:
            later = kill.level_bytes
            if kill.at_ms >= summary.lately_since_ms or summary.lately_peak >= _FAR_BELOW * later:
                in_force = later
    return in_force
