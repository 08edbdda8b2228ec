"""A PersistentVolume, as far as it ties the pods that claim it to some nodes."""

from collections.abc import Iterable

import msgspec

from pod_scaler.kube.objects import Identity, KubeStruct
from pod_scaler.kube.selectors import NodeSelector

# The nodes on which each claim's local volume can be used, by the claim's namespace and name.
LocalClaims = dict[str, dict[str, NodeSelector]]


class _NodeAffinity(KubeStruct):
    required: NodeSelector = msgspec.field(default_factory=NodeSelector)


class _Spec(KubeStruct):
    claim_ref: Identity = msgspec.field(default_factory=Identity)
    node_affinity: _NodeAffinity = msgspec.field(default_factory=_NodeAffinity)


class _Status(KubeStruct):
    phase: str = ""


class PersistentVolume(KubeStruct):
    metadata: Identity
    spec: _Spec
    status: _Status = msgspec.field(default_factory=_Status)

    def is_local(self) -> bool:
        """Whether it is bound, and can be used in less than a whole zone."""
        return self.status.phase == "Bound" and any(
            not requirement.key.endswith(("zone", "region"))
            for term in self.spec.node_affinity.required.node_selector_terms or ()
            for requirement in (*(term.match_expressions or ()), *(term.match_fields or ()))
        )


def local_claims(volumes: Iterable[PersistentVolume]) -> LocalClaims:
    claims: LocalClaims = {}
    for volume in volumes:
        if volume.is_local():
            claim, nodes = volume.spec.claim_ref, volume.spec.node_affinity.required
            claims.setdefault(claim.namespace, {})[claim.name] = nodes
    return claims
