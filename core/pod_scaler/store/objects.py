"""What we need of an object store: whole objects, and compare-and-swap."""

import re
from importlib.util import find_spec
from typing import NamedTuple, Protocol

from pod_scaler.errors import InputError, PodScalerError

_ODD_PREFIX = re.compile(r"[?\x00-\x1f]|(^|/)\.{0,2}/")


class StoreError(PodScalerError):
    """The store cannot be reached or written, or holds something that we cannot read."""


class LostRaceError(StoreError):
    """Someone else changed the store since we read it. Read it again and retry."""


def lost_race(url: str, name: str) -> LostRaceError:
    return LostRaceError(f"store {url}: {name} was changed by someone else")


class Stored(NamedTuple):
    data: bytes
    version: str


class ObjectStore(Protocol):
    """Names are relative and use slashes. Every failure is a `StoreError`."""

    url: str

    def read(self, name: str) -> Stored | None:
        """None if there is no such object."""

    def version(self, name: str) -> str | None:
        """The object's version, without fetching it."""

    def write(self, name: str, data: bytes, replaces: str | None) -> None:
        """Writes atomically if the object's version is `replaces`, where None means absent.

        Raises `LostRaceError` otherwise. A retried upload may lose to its own first attempt.
        """

    def names(self, prefix: str) -> list[str]:
        """Every object under a folder, whose name ends in a slash."""

    def delete(self, name: str) -> None:
        """Does nothing if there is no such object."""


def open_store(url: str) -> ObjectStore:
    """Imports only the client that the URL needs, since each takes tens of MiB."""
    scheme, separator, location = url.partition("://")
    if not separator or scheme == "file":
        from pod_scaler.store.directory import DirectoryStore

        return DirectoryStore(location or url)
    bucket, _, folder = location.partition("/")
    prefix = f"{folder.strip('/')}/".lstrip("/")
    # The URL is never shown, since a mistaken one may hold a secret.
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", bucket) or _ODD_PREFIX.search(prefix):
        scheme = ""
    if scheme == "gs":
        from pod_scaler.store.gcs import GcsStore

        return GcsStore(bucket, prefix)
    if scheme == "s3":
        if not find_spec("obstore"):
            raise InputError(f"store {url}: S3 needs the extra [s3]; run pip install obstore")
        from pod_scaler.store.s3 import S3Store

        return S3Store(bucket, prefix)
    raise InputError(
        "store: write it as a directory, gs://BUCKET/PREFIX or s3://BUCKET/PREFIX, "
        "with no credentials, query, `//`, `.` or `..`"
    )
