"""Which pod, container or node a series of kube-state-metrics is about."""

from typing import NamedTuple

from pod_scaler.clients.prometheus import Labels


class PodId(NamedTuple):
    """The uid is empty where the series has none."""

    namespace: str
    name: str
    uid: str


def label(labels: Labels, name: str) -> str:
    """A scrape without `honor_labels` renames a label that its target has too."""
    return labels.get(f"exported_{name}") or labels.get(name, "")


def pod_of(labels: Labels) -> PodId:
    return PodId(label(labels, "namespace"), label(labels, "pod"), labels.get("uid", ""))


def node_of(labels: Labels) -> str:
    return label(labels, "node")
