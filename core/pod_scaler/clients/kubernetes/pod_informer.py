"""Follows every pod of a cluster for its listeners, each of which keeps a small record of its own.

Pods are many and their specs can hold secrets, so no pod is kept once its listeners have seen it.
"""

import logging
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec

from pod_scaler.clients.kubernetes.client import ExpiredError, ForbiddenError, Kubernetes
from pod_scaler.clients.kubernetes.informer import MIN_WATCH_S
from pod_scaler.kube.objects import KubeStruct
from pod_scaler.kube.pod_status import WatchedPod

_log = logging.getLogger(__name__)

PODS = "/api/v1/pods"

R = TypeVar("R")

# Changes come in bursts, and reviews would wait for the interpreter until a whole burst was done.
# So after working for this long, the watch pauses for as long.
_TURN_S = 0.001
_ASK_AGAIN_S = 5
_WITHOUT_THE_RIGHT = (
    "Without list and watch on pods, a kill counts only after a cycle, and no pod facts are "
    "exported. Grant them, or set admission.watch_pods to false"
)


class _Uid(KubeStruct):
    uid: str = ""


class _AnyPod(KubeStruct):
    metadata: _Uid


_decode = msgspec.json.Decoder(WatchedPod).decode
_decode_uid = msgspec.json.Decoder(_AnyPod).decode


class PodListener(ABC, Generic[R]):
    """A listener says what to keep of each pod, and the informer keeps that in `records`, by uid.

    `record` and `changed` are called off the event loop, one at a time. Keep a record small, or
    None, since there may be 100,000 pods. If they raise, only that pod is lost to this listener.
    """

    def __init__(self) -> None:
        self.records: dict[str, R] = {}

    @abstractmethod
    def record(self, pod: WatchedPod, previous: R | None, deleted: bool) -> R | None:
        """Returns what to keep of a pod that was listed or changed, or None for nothing.

        With `deleted` this is the pod's last state, and its record is dropped right afterwards.
        """

    def changed(self, previous: R | None, current: R | None) -> None:
        """Is told when a record has appeared, changed or gone, also if only a list shows that."""

    def listed(self) -> None:
        """Is told when a list is complete. It may take its time, since the watch goes on."""


class PodInformer:
    """The informer lists pods beside its watch, so that a change never waits for a long list.

    `follow` and `list_when_needed` are each the step of a `background.Loop`.
    """

    def __init__(self, api: Kubernetes) -> None:
        # Whether the first list is complete. Until then, pods come that may have ended long ago.
        self.synced = False
        self._api = api
        self._listeners: list[PodListener[Any]] = []
        self._lock = threading.Lock()
        # The watch goes on from here after a break, and only an expired version needs a list.
        self._version = ""
        self._watching = self.refused = False
        self._must_list = threading.Event()
        # During a list, the pods that the watch has delivered. What the list has may be older.
        self._watched: set[str] | None = None

    @property
    def current(self) -> bool:
        """Whether the watch is open, and no list is under way or due."""
        return self._watching and not self._must_list.is_set() and self._watched is None

    def subscribe(self, listener: PodListener[Any]) -> None:
        """Adds a listener. Call it before the informer starts."""
        self._listeners.append(listener)

    def list_again(self) -> None:
        """Has the listeners see every pod once more."""
        self._must_list.set()

    def follow(self) -> float:
        """Follows one watch to its end. Returns the seconds to wait before the next."""
        started, pause_at_s = time.monotonic(), 0.0
        try:
            if not self._version:
                self._version = self._api.version(PODS)
                self.list_again()
            for event in self._api.watch(PODS, msgspec.Raw, self._version, self._opened):
                self._version = event.version
                if event.object:
                    self._apply(event.object, watched=True, deleted=event.deleted)
                    if time.thread_time() > pause_at_s:
                        time.sleep(_TURN_S)
                        pause_at_s = time.thread_time() + _TURN_S
        except ExpiredError:
            self._watching, self._version = False, ""
        except ForbiddenError as error:
            if not self.refused:
                _log.warning("%s. %s", error, _WITHOUT_THE_RIGHT)
            self._watching, self.refused = False, True
            return _ASK_AGAIN_S
        except Exception:
            self._watching = False
            raise
        return max(started + MIN_WATCH_S - time.monotonic(), 0)

    def list_when_needed(self) -> float:
        """Lists every pod if that is due, and returns the seconds until it is called again."""
        self._must_list.wait()
        if not self._watching:
            return MIN_WATCH_S / 10
        with self._lock:
            self._watched = set()
            self._must_list.clear()
        try:
            self._list()
        except Exception:
            self.list_again()
            raise
        finally:
            self._watched = None
        return 0

    def _opened(self) -> None:
        self._watching, self.refused = True, False

    def _list(self) -> None:
        with self._lock:
            absent = {uid for listener in self._listeners for uid in listener.records}
        for items, _ in self._api.pages(PODS, msgspec.Raw):
            for item in items:
                absent.discard(self._apply(item, watched=False, deleted=False))
        with self._lock:
            for listener in self._listeners:
                for uid in absent.difference(self._watched or ()):
                    with _passing_over():
                        _set(listener, uid, None)
        for listener in self._listeners:
            with _passing_over():
                listener.listed()
        self.synced = True

    def _apply(self, raw: msgspec.Raw, watched: bool, deleted: bool) -> str:
        """Shows a pod to the listeners, and returns its uid."""
        pod = None
        with _passing_over():
            pod = _decode(raw)
        uid = (pod or _decode_uid(raw)).metadata.uid
        with self._lock:
            if (delivered := self._watched) is not None:
                if watched:
                    delivered.add(uid)
                elif uid in delivered:
                    return uid
            for listener in self._listeners:
                with _passing_over():
                    if pod:
                        _set(
                            listener, uid, listener.record(pod, listener.records.get(uid), deleted)
                        )
                if deleted:
                    with _passing_over():
                        _set(listener, uid, None)
        return uid


@contextmanager
def _passing_over() -> Iterator[None]:
    """Keeps a fault to one pod. Its message may quote the pod, so only its place is logged."""
    try:
        yield
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        _log_once(f"{type(error).__name__} in {frame.name}, line {frame.lineno}")


@cache
def _log_once(fault: str) -> None:
    _log.warning("the pod watch passed over a pod: %s", fault)


def _set(listener: PodListener[R], uid: str, record: R | None) -> None:
    if record != (previous := listener.records.get(uid)):
        if record is None:
            del listener.records[uid]
        else:
            listener.records[uid] = record
        listener.changed(previous, record)
