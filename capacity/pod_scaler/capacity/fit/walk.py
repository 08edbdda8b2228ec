"""Places a set one pod after another, as the scheduler would."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pod_scaler.capacity.fit.ledger import Charge, Ledger
from pod_scaler.capacity.fit.shape import Shape


class Walk(NamedTuple):
    # By position in the set: the node of each pod that found one, and the pods that did not.
    nodes: dict[int, int]
    refused: list[int]
    # The private copy, with every placed pod charged to it.
    ledger: Ledger


def walks(ledger: Ledger, charges: Sequence[Charge], shapes: Sequence[Shape]) -> Iterator[Walk]:
    """Largest first, and then in arrival order."""
    arrival, by_size = [*range(len(shapes))], largest_first(shapes)
    first = walk(ledger, charges, by_size)
    yield first
    yield first if by_size == arrival else walk(ledger, charges, arrival)


def largest_first(shapes: Sequence[Shape]) -> list[int]:
    """By memory, CPU and disk, after the pods that name their node and so wait for no scheduler."""
    sizes = [(bool(shape.pod.spec.node_name), shape.size) for shape in shapes]
    return sorted(range(len(shapes)), key=sizes.__getitem__, reverse=True)


def walk(start: Ledger, charges: Sequence[Charge], order: Iterable[int]) -> Walk:
    """A refused pod is tried again at the end if the pod that it needs may have come since."""
    ledger, nodes = start.copy(), dict[int, int]()
    waiting = queue = [*order]
    while queue:
        placed = len(nodes)
        for at in queue:
            best = ledger.best(charges[at], turn=len(nodes))
            if len(best):
                nodes[at] = ledger.emptiest(best)
                ledger.charge(charges[at], nodes[at])
        waiting = [at for at in waiting if at not in nodes]
        queue = [at for at in waiting if charges[at].needs] if len(nodes) > placed else []
    return Walk(nodes, waiting, ledger)
