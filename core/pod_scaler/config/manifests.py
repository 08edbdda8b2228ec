"""Reads Kubernetes objects from a file, as kubectl prints them or people write them."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pod_scaler.config.documents import json_values, parse_documents, read_bytes, starts_as_json
from pod_scaler.errors import InputError
from pod_scaler.sizing.kube import KubeStruct

T = TypeVar("T")

MAX_MANIFEST_BYTES = 64 * 2**20
# YAML is several times slower to read than JSON, and takes eight times its size in memory.
MAX_YAML_BYTES = 256 * 2**20

# YAML may start with a brace too, but a larger file that does is damaged JSON.
_MAX_FLOW_YAML_BYTES = 2**20
_KUBECTL_PROSE = (b"NAME ", b"NAMESPACE ", b"Name: ")
_SHOUTED = ("POD", "NODE", "JOB", "LIST")
_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels")


class _Names(KubeStruct):
    name: str | None = None
    generate_name: str | None = None


class _Head(KubeStruct):
    kind: str = ""
    metadata: _Names | None = None
    items: list[msgspec.Raw] | None = None


class Manifest(msgspec.Struct, frozen=True, gc=False):
    """One object, kept as JSON until its reader says which fields it wants."""

    origin: str
    kind: str
    # Its `generateName` if it has no name.
    name: str
    content: bytes | msgspec.Raw

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".rstrip()

    def error(self, problem: object) -> InputError:
        return InputError(f"{self.origin}: {self}: {problem}")

    def fields(self) -> dict[str, Any]:
        """The whole object. As in Kubernetes, a null field is an absent one."""
        try:
            fields: dict[str, Any] = _without_nulls(msgspec.json.decode(self.content))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self.error(error) from None
        except RecursionError:
            raise self.error("nested too deeply") from None
        return fields

    def decode(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.content, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return self.convert(self.fields(), kind)

    def convert(self, fields: object, kind: type[T]) -> T:
        """Reads what was taken or made from this object, which an error then names."""
        try:
            return msgspec.convert(fields, kind)
        except msgspec.ValidationError as error:
            unquoted = re.match(r"Expected `str[^`]*`, got `(int|float|bool)`", str(error))
            raise self.error(f"{error}; put it in quotes" if unquoted else error) from None


def read_manifests(path: Path, max_bytes: int = MAX_MANIFEST_BYTES) -> list[Manifest]:
    """The objects of every document and List in the file, or in standard input for `-`."""
    origin = "standard input" if str(path) == "-" else str(path)
    data = read_bytes(path, max_bytes).removeprefix(codecs.BOM_UTF8)
    try:
        return _from_json(data, origin) if starts_as_json(data) else _from_yaml(data, origin)
    except RecursionError:
        raise InputError(f"{origin}: nested too deeply") from None


def _from_json(data: bytes, origin: str) -> list[Manifest]:
    try:
        return [*_objects(data, origin)]
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    try:
        documents = [value for _, value in json_values(data, origin)]
    except InputError as not_json:
        if len(data) > _MAX_FLOW_YAML_BYTES:
            raise
        try:
            documents = parse_documents(data, origin)
        except InputError:
            raise not_json from None
    return _from_documents(documents, origin)


def _from_yaml(data: bytes, origin: str) -> list[Manifest]:
    if len(data) > MAX_YAML_BYTES:
        raise InputError(f"{origin}: YAML is limited to {MAX_YAML_BYTES // 2**20} MiB; use -o json")
    if data.startswith(_KUBECTL_PROSE):
        raise InputError(f"{origin}: this is kubectl's text for people; use `get` with -o json")
    return _from_documents(parse_documents(data, origin), origin)


def _from_documents(documents: list[Any], origin: str) -> list[Manifest]:
    try:
        encoded = [msgspec.json.encode(document) for document in documents]
    except (TypeError, UnicodeError) as error:
        raise InputError(f"{origin}: not a Kubernetes object: {error}") from None
    return [found for document in encoded for found in _objects(document, origin)]


def _objects(content: bytes | msgspec.Raw, origin: str, implied: str = "") -> Iterator[Manifest]:
    try:
        head = _decode_head(content)
    except msgspec.ValidationError as error:
        raise InputError(f"{origin}: not a Kubernetes object: {error}") from None
    if isinstance(head, list):
        head = _Head("List", items=head)
    kind, names = head.kind or implied, head.metadata or _Names()
    if kind and not _is_kind(kind):
        raise InputError(f"{origin}: {kind[:50]!r} is not a kind; write it like Pod or CronJob")
    if kind.endswith("List"):
        # The API server gives the items of a PodList no kind of their own.
        for item in head.items or ():
            yield from _objects(item, origin, kind.removesuffix("List"))
    elif kind:
        yield Manifest(origin, kind, names.name or names.generate_name or "", content)
    else:
        raise InputError(f"{origin}: not a Kubernetes object: it has no `kind`")


def _is_kind(text: str) -> bool:
    """Readers skip kinds that they have no use for, so a misspelt one would be lost quietly."""
    return text.isascii() and text.isalnum() and text[0].isupper() and text not in _SHOUTED


_decode_head = msgspec.json.Decoder(_Head | list[msgspec.Raw]).decode


def _without_nulls(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    if key in _TEXT_MAPS:
        return {name: "" if text is None else text for name, text in value.items()}
    return {name: _without_nulls(item, name) for name, item in value.items() if item is not None}
