"""The AdmissionReview that the API server sends, and our answer, which always allows the pod."""

import re
from collections.abc import Sequence

import msgspec

from pod_scaler.kube.objects import KubeStruct
from pod_scaler.kube.pod import Pod
from pod_scaler.logs import printable

# The API server may cut a longer warning short, and drops those past 4096 characters in all.
_MAX_WARNING_LENGTH = 256
_MAX_WARNINGS = 4096 // _MAX_WARNING_LENGTH

# The API server writes the request's uid before anything that a user controls.
_UID = re.compile(rb'"uid"\s*:\s*"([\w.-]{1,128})"')


class _Kind(KubeStruct):
    kind: str = "Pod"
    group: str = ""


class Request(KubeStruct):
    uid: str = ""
    kind: _Kind = msgspec.field(default_factory=_Kind)
    operation: str = ""
    sub_resource: str = ""
    namespace: str = ""
    dry_run: bool | None = None

    @property
    def creates_pod(self) -> bool:
        is_pod = self.kind.kind == "Pod" and not self.kind.group
        return is_pod and self.operation == "CREATE" and not self.sub_resource


class PodRequest(Request, kw_only=True):
    """A request to create a pod."""

    object: Pod

    @property
    def pod_namespace(self) -> str:
        return self.namespace or self.object.metadata.namespace


class _Review(KubeStruct):
    request: Request


class _PodReview(KubeStruct):
    request: PodRequest


class _Response(KubeStruct):
    uid: str
    allowed: bool
    patch_type: str | None = None
    patch: bytes | None = None
    warnings: list[str] | None = None


class _Answer(KubeStruct):
    api_version: str
    kind: str
    response: _Response


_decode_review = msgspec.json.Decoder(_Review).decode
_decode_pod_review = msgspec.json.Decoder(_PodReview).decode


def decode_request(body: bytes) -> Request:
    """Decodes a review's request. Nearly all create a pod, so `PodRequest` is tried first."""
    try:
        if (with_pod := _decode_pod_review(body).request).creates_pod:
            return with_pod
    except msgspec.ValidationError:
        if _decode_review(body).request.creates_pod:
            raise
    return _decode_review(body).request


def uid_of_unreadable(body: bytes) -> str:
    """Searches a malformed review for its uid, without which the API server rejects our answer."""
    found = _UID.search(body)
    return found[1].decode() if found else ""


def allow(uid: str, patch: bytes | None = None, warnings: Sequence[str] = ()) -> bytes:
    response = _Response(uid, allowed=True)
    if patch:
        response.patch_type, response.patch = "JSONPatch", patch
    if warnings:
        response.warnings = [_warning(text) for text in warnings[:_MAX_WARNINGS]]
    return msgspec.json.encode(_Answer("admission.k8s.io/v1", "AdmissionReview", response))


def _warning(text: str) -> str:
    line = f"pod-scaler: {text[:_MAX_WARNING_LENGTH]}"
    return (line if line.isprintable() else printable(line))[:_MAX_WARNING_LENGTH]
