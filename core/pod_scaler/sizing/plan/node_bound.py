"""Trims a pod's requests to what one node can give it.

What a pod was measured to need may take all that a node has left. Headroom above that stops at half
of it, since a pod that needs a node to itself waits for as long as any other job is there.

A volume or another pod may tie the pod to one topology domain, and we cannot know which. So the
raise must fit the best node of every domain that holds the pod as written.
"""

import math

from pod_scaler.kube.node_capacity import Domain, NodeCapacity
from pod_scaler.kube.pod import PodSpec
from pod_scaler.kube.quantity import Amount
from pod_scaler.sizing.plan.bounds import Bounds
from pod_scaler.sizing.plan.change import Bound, BoundKind
from pod_scaler.sizing.plan.pod_figures import PodFigures

NO_NODE = Bound(
    BoundKind.NODE, "the nodes, none of which holds the pod now (see admission.node_shapes)"
)


def trim_to_nodes(by_resource: list[PodFigures], spec: PodSpec, bounds: Bounds) -> None:
    if not bounds.nodes:
        return
    cpu, memory = by_resource
    (cpu_written, cpu_wanted), (memory_written, memory_wanted) = cpu.demand(), memory.demand()
    if cpu_written == cpu_wanted and memory_written == memory_wanted:
        return
    domains = bounds.nodes.domains(spec, bounds.local_claims)
    tight = _tight(domains, cpu_written, memory_written, 2 * cpu_wanted, 2 * memory_wanted)
    if tight is None:
        # Its pool may be scaled to zero, and then we cannot tell what a new node would hold.
        for figures in by_resource:
            figures.trim_total("requests", 0, NO_NODE)
    if not tight:
        return
    cpu_needed, memory_needed = cpu.needed(), memory.needed()

    def offer(node: NodeCapacity) -> tuple[Amount, ...]:
        """Ranks a node by the needs that it meets, and only then by the headroom that it gives."""
        return (
            min(node.memory, memory_needed),
            min(node.cpu, cpu_needed),
            min(_allowed(node.memory, memory_needed), memory_wanted),
            min(_allowed(node.cpu, cpu_needed), cpu_wanted),
        )

    best_nodes = [max(holding, key=offer) for holding in tight]
    where = " in a topology domain that it may be tied to" if len(domains) > 1 else ""
    for figures, needed in ((cpu, cpu_needed), (memory, memory_needed)):
        free, name = min((n.free(figures.resource), n.node.metadata.name) for n in best_nodes)
        node = f"the largest node that the pod could use{where} ({name})"
        text = node if needed >= free else f"{node}, on which headroom stops at half of the room"
        ceiling = _allowed(free, needed) - figures.overhead
        figures.trim_total("requests", ceiling, Bound(BoundKind.NODE, text))


def _tight(
    domains: list[Domain], cpu: Amount, memory: Amount, ample_cpu: Amount, ample_memory: Amount
) -> list[Domain] | None:
    """Returns the nodes that hold `cpu` and `memory`, in each domain that has no ample node.

    It returns None if no node holds them. A domain that is larger than an earlier one is left out.
    """
    tight = []
    least_cpu: Amount | float = math.inf
    for domain in domains:
        if domain[0].cpu >= least_cpu:  # It has at least as much memory too.
            continue
        for each in domain:
            if ample_cpu <= each.cpu and ample_memory <= each.memory:
                least_cpu = min(least_cpu, each.cpu)
                break
        else:
            if holding := [each for each in domain if cpu <= each.cpu and memory <= each.memory]:
                tight.append(holding)
                least_cpu = min(least_cpu, holding[-1].cpu)
    return None if least_cpu == math.inf else tight


def _allowed(free: Amount, needed: Amount) -> Amount:
    return min(free, max(needed, free // 2))
