"""An in-memory copy of one collection of Kubernetes objects, kept current by list and watch."""

import time
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from pod_scaler.clients.kubernetes.client import Event, ExpiredError, Kubernetes
from pod_scaler.kube.objects import Identity


class _Named(Protocol):
    @property
    def metadata(self) -> Identity: ...


T = TypeVar("T", bound=_Named)

# A server that ends every watch at once is not asked more often than this.
MIN_WATCH_S = 0.2


class Informer(Generic[T]):
    """An informer holds a collection's `objects` by namespace and then by name.

    A namespace's dict is replaced, never changed, so other threads read it without a lock.
    `on_change` is called with the object that changed, or with None after a list. Only the objects
    for which `matters` holds are kept.
    """

    def __init__(
        self,
        api: Kubernetes,
        path: str,
        kind: type[T],
        on_change: Callable[[T | None], None] = lambda _: None,
        matters: Callable[[T], bool] = lambda _: True,
    ) -> None:
        self.name = path.rpartition("/")[2]
        self.objects: dict[str, dict[str, T]] = {}
        # After any failure, this is false until the collection is listed and watched again.
        self.current = False
        self._api, self._path, self._kind, self._on_change = api, path, kind, on_change
        self._matters, self._version = matters, ""

    def in_namespace(self, namespace: str) -> list[T]:
        found = self.objects.get(namespace)
        return [*found.values()] if found else []

    def follow(self) -> float:
        """Follows one watch to its end. Returns the seconds to wait before the next."""
        started = time.monotonic()
        try:
            if not self.current:
                self._list()
            for event in self._api.watch(self._path, self._kind, self._version, self._opened):
                self._apply(event)
        except Exception as error:
            self.current = False
            if not isinstance(error, ExpiredError):
                raise
        return max(started + MIN_WATCH_S - time.monotonic(), 0)

    def _opened(self) -> None:
        self.current = True

    def _list(self) -> None:
        listed: dict[str, dict[str, T]] = {}
        for items, self._version in self._api.pages(self._path, self._kind):  # noqa: B020
            for item in filter(self._matters, items):
                known = self._known(item)
                # Keeping the equal object that we have spares a second copy of the collection.
                kept = known if known is not None and known == item else item
                listed.setdefault(item.metadata.namespace, {})[item.metadata.name] = kept
        self.objects = listed
        self._on_change(None)

    def _apply(self, event: Event[T]) -> None:
        self._version, item = event.version, event.object
        if item is None:
            return
        kept = None if event.deleted or not self._matters(item) else item
        if self._known(item) == kept:  # As with a node's heartbeats, nothing that we read changed.
            return
        namespace, name = item.metadata.namespace, item.metadata.name
        siblings = self.objects.get(namespace, {}) | {name: item}
        if kept is None:
            del siblings[name]
        if siblings:
            self.objects[namespace] = siblings
        else:
            self.objects.pop(namespace, None)
        self._on_change(item)

    def _known(self, item: T) -> T | None:
        return self.objects.get(item.metadata.namespace, {}).get(item.metadata.name)
