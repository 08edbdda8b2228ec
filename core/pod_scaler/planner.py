"""Turns a pod into its plan. The webhook, `explain` and `fit` all go through here."""

import re
from itertools import chain

from msgspec.structs import astuple, replace

from pod_scaler.config.settings import Config
from pod_scaler.kube.pod import Pod
from pod_scaler.kube.quantity import RESOURCES, Resource
from pod_scaler.sizing.history.pod_facts import PodFacts
from pod_scaler.sizing.history.summary import Summary
from pod_scaler.sizing.keys.keyer import Keyer, Workload
from pod_scaler.sizing.keys.relatives import Relatives, stands_alone
from pod_scaler.sizing.keys.rules import Keying
from pod_scaler.sizing.plan.bounds import NO_BOUNDS, Bounds
from pod_scaler.sizing.plan.planning import Sizes, plan
from pod_scaler.sizing.plan.result import Plan
from pod_scaler.sizing.policy.size import Size, Sizer
from pod_scaler.store.snapshot.contents import Snapshot, decode_summary

_Sizes = dict[Resource, Size]
# The workload id of each of a pod's containers, by its name.
_Ids = dict[str, str]


class Planner:
    """Keys pods by the snapshot's rules and sizes them by the configuration's policy. No I/O.

    Before the first snapshot, the configuration's rules apply.
    """

    def __init__(self, snapshot: Snapshot, config: Config) -> None:
        self.snapshot = snapshot
        only_source = config.sources[0].name if len(config.sources) == 1 else ""
        self.source = config.admission.source or only_source
        rules = [*map(Keying.model_validate, snapshot.rules)] or [*config.workloads]
        # The pod watch sees every tag that the rules read, and kube-state-metrics maybe only some.
        self.keyer = Keyer(rules)
        self._coarse_keyer = snapshot.keyer(self.source)
        by_source = snapshot.exported
        self._exported = set(by_source.get(self.source) or chain(*by_source.values()))
        self._policies = {rule.name: config.policy_for(rule.name) for rule in rules}
        self._sizers = {
            name: [Sizer(resource, policy) for resource in RESOURCES]
            for name, policy in self._policies.items()
        }
        self._in_turn = {r.name: re.compile(r.in_turn) for r in config.workloads if r.in_turn}
        self._importing = {rule.name for rule in rules if rule.imported}
        self._relatives = Relatives(rules)
        # For each workload in the snapshot, whether its own runs have taken over.
        self._stands_alone: dict[str, bool] = {}
        self._revised: dict[str, Summary] = {}
        for workload_id, encoded in snapshot.summaries.items():
            summary = decode_summary(encoded)
            self._stands_alone[workload_id] = stands_alone(summary)
            self._relatives.add(workload_id, summary)

    def plan(self, pod: Pod, namespace: str, bounds: Bounds = NO_BOUNDS) -> Plan:
        """Returns the pod's plan. Raises ValueError if one of its quantities is invalid."""
        return plan(pod, self.sizes(pod, namespace), bounds)

    def plan_for(self, pod: Pod, workload: Workload | None, bounds: Bounds) -> Plan:
        return plan(pod, self._sizes(workload, _ids(pod, workload)) if workload else None, bounds)

    def sizes(self, pod: Pod, namespace: str) -> Sizes | None:
        """Returns what history gives the pod's containers, or None if no rule matches it."""
        workload, ids, coarse = self._workloads(pod, namespace)
        return self._sizes(workload, ids, coarse) if workload else None

    def workload(self, pod: Pod, namespace: str) -> Workload | None:
        """Returns the workload that the pod is sized as, or None if no rule matches it.

        That is the one `keyer` gives, unless the pod's history is all under a coarser key.
        """
        return self._workloads(pod, namespace)[0]

    def lender(self, workload: Workload) -> str | None:
        """The id of the history that one container would borrow: imported runs, or a relative's."""
        imported = workload.rule in self._importing and self.snapshot.inherits(workload.id())
        if imported and imported in self._stands_alone:
            return imported
        return self._relatives.lender(workload, bool(imported))

    def coarse_workload(self, pod: PodFacts) -> Workload | None:
        """Returns the workload under which kube-state-metrics alone reports a watched pod."""
        tags = {name: value for name, value in pod.tags.items() if name in self._exported}
        return self._coarse_keyer.of_tags(tags, pod.namespace, pod.name, self.source)

    def summary(self, workload_id: str) -> Summary | None:
        return self._revised.get(workload_id) or self.snapshot.summary(workload_id)

    def revise(self, workload_id: str, summary: Summary | None) -> None:
        """Sizes a workload as if the snapshot held this summary. None goes back to its own."""
        if summary:
            self._revised[workload_id] = summary
        else:
            self._revised.pop(workload_id, None)
        if self.summary(workload_id):
            # Only runs that were measured can take over, and those are in the snapshot.
            self._stands_alone[workload_id] = stands_alone(self.snapshot.summary(workload_id))
        else:
            self._stands_alone.pop(workload_id, None)

    def sizes_of(self, rule: str, workload_id: str) -> _Sizes:
        """Returns one container's sizes, which are empty if it has too little history."""
        sizes = {}
        if summary := self.summary(workload_id):
            for sizer in self._sizers.get(rule, ()):
                if size := sizer.size(summary):
                    sizes[sizer.resource] = size
        return sizes

    def _workloads(self, pod: Pod, namespace: str) -> tuple[Workload | None, _Ids, Workload | None]:
        """The pod's workload, its ids and, if it may have to borrow, its key by exported tags."""
        full = self.keyer.of_pod(pod.metadata, namespace, self.source)
        ids = _ids(pod, full) if full else {}
        if full and all(map(self._stands_alone.get, ids.values())):
            return full, ids, None
        coarse = self._coarse_keyer.of_pod(pod.metadata, namespace, self.source)
        if coarse is None or coarse == full:
            return full, ids, None
        known, coarse_ids = self._stands_alone.keys(), _ids(pod, coarse)
        only_coarse = known.isdisjoint(ids.values()) and not known.isdisjoint(coarse_ids.values())
        return (coarse, coarse_ids, None) if only_coarse else (full, ids, coarse)

    def _sizes(self, workload: Workload, ids: _Ids, coarse: Workload | None = None) -> Sizes:
        """Sizes each container from its own runs and, until those take over, from a lender's."""
        rule, containers, lenders = workload.rule, {}, {}
        keys: list[Workload] = []
        for name, workload_id in ids.items():
            sizes = self.sizes_of(rule, workload_id)
            if not (sizes and self._stands_alone.get(workload_id)):
                keys = keys or _spellings(workload, coarse)
                lender = self._lender([Workload(one.rule, one.key, name) for one in keys])
                if lender and (borrowed := self.sizes_of(rule, lender)):
                    sizes, lenders[name] = _at_least(sizes, borrowed), Workload.from_id(lender)
            if sizes:
                containers[name] = sizes
        return Sizes(workload, containers, self._policies[rule], self._in_turn.get(rule), lenders)

    def _lender(self, keys: list[Workload]) -> str | None:
        """Prefers the job's own runs under another of its keys to any other workload's."""
        own = filter(self._stands_alone.__contains__, map(Workload.id, keys[1:]))
        return next(chain(own, filter(None, map(self.lender, keys))), None)


def _ids(pod: Pod, workload: Workload) -> _Ids:
    return {container.name: workload.id(container.name) for container in pod.spec.all_containers}


def _spellings(workload: Workload, coarse: Workload | None) -> list[Workload]:
    """The keys that a pod's history may have. Azure's Prometheus may put values in lower case."""
    keys = [workload, coarse] if coarse else [workload]
    lowered = (Workload(one.rule, {n: v.lower() for n, v in one.key.items()}) for one in keys)
    return keys + [one for one in lowered if one not in keys]


def _at_least(own: _Sizes, borrowed: _Sizes) -> _Sizes:
    """Lifts a workload's sizes to the borrowed ones, so that its first kill costs it nothing."""
    sizes = borrowed | own
    for resource in own.keys() & borrowed.keys():
        sizes[resource] = _larger(own[resource], borrowed[resource])
    return sizes


def _larger(own: Size, borrowed: Size) -> Size:
    """Takes the larger of each figure. Only the workload's own runs say whether it leaks."""
    *figures, _ = zip(astuple(own), astuple(borrowed), strict=True)
    if_bounded = own.if_bounded and _larger(own.if_bounded, borrowed)
    return replace(Size(*map(max, figures)), futile=own.futile, if_bounded=if_bounded)
