"""Derives a workload's key, from a pod's metrics in the producer and from the pod at admission.

A pod is first turned into the tags that its metrics would carry, so both take the same path.
"""

import fnmatch
import re
import zlib
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

import msgspec

from pod_scaler.kube.pod import Metadata
from pod_scaler.memo import by_content
from pod_scaler.sizing.keys.rules import PLACEHOLDER, Key, Keying, fill_placeholders
from pod_scaler.sizing.keys.tags import CONFLICT, UNCUT_LENGTH, cut, tag_name, without_conflict

# The webhook sees pods before they are validated. Of one with more labels or annotations than this,
# it looks up just the rules' spellings, so that a review's time does not follow their number.
_MAX_KEYS = 1000
# A key is a prefix of up to 253 characters, a slash and a name of up to 63.
_MAX_KEY_LENGTH = 317


class Workload(msgspec.Struct, frozen=True, array_like=True, gc=False):
    rule: str
    key: dict[str, str]
    container: str = ""

    def id(self, container: str | None = None) -> str:
        """The text that names this workload in the store, or its sibling for another container."""
        name = self.container if container is None else container
        return msgspec.json.encode((self.rule, self.key, name)).decode()

    @classmethod
    def from_id(cls, workload_id: str) -> "Workload":
        return _WORKLOAD_DECODER.decode(workload_id)


_WORKLOAD_DECODER = msgspec.json.Decoder(Workload)


# A rule with `imported` shows in its ids: the namespace comes last in the key, and not first.
_LAST_NAMESPACE = re.compile(r',"namespace":"[^"\\]*"(?=\},"[^"]*"\]$)')


def imported_id(workload_id: str) -> str | None:
    """The id of the imported runs that also count for this workload, if its rule has any.

    Imported runs have no namespace, so it is the workload's own id without one.
    """
    found = _LAST_NAMESPACE.search(workload_id)
    return workload_id[: found.start()] + workload_id[found.end() :] if found else None


def pod_hash(workload_id: str) -> int:
    """A stable number that the containers of one pod share, also with their imported runs."""
    return zlib.crc32((imported_id(workload_id) or workload_id).rpartition(",")[0].encode())


class _Key:
    """A copy of a `Key` in plain attributes, which are quicker to read than pydantic's."""

    def __init__(self, key: Key) -> None:
        self.name, self.fields, self.unless = key.name, key.fields, key.unless
        self.optional, self.strip = key.optional, key.strip
        self.kept = r"\g<keep>" if "(?P<keep>" in (key.strip or "") else ""
        self.placeholders = PLACEHOLDER.findall(key.strip or "")


class _Rule:
    def __init__(self, rule: Keying) -> None:
        self.name = rule.name
        self._match = [(f"label:{key}", value) for key, value in rule.match.items()]
        self.imported = rule.imported
        patterns = "|".join(map(fnmatch.translate, rule.namespaces))
        self.namespaces = re.compile(patterns) if patterns else None
        self._keys = [_Key(key) for key in rule.all_keys()]
        self.shown_as = {key.name: key.shown_as for key in rule.keys if key.shown_as}
        # A shortcut: most pods that the rule does not match lack its last required key.
        required = [key.fields for key in self._keys if not (key.optional or key.unless)]
        self._last_required = required[-1] if required else None

    def key(self, values: Mapping[str, str]) -> dict[str, str] | None:
        """The key of a pod with these field values, or None if the rule does not match it."""
        if self._last_required and values.keys().isdisjoint(self._last_required):
            return None
        for field, wanted in self._match:
            if values.get(field, "") != wanted:
                return None
        namespace = values["namespace"]
        if self.namespaces and namespace and not self.namespaces.match(namespace):
            return None
        return self._parts(values)

    def _parts(self, values: Mapping[str, str]) -> dict[str, str] | None:
        result: dict[str, str] = {}
        for key in self._keys:
            if key.unless and any(map(values.get, key.unless)):
                continue
            for field in key.fields:
                if value := values.get(field):
                    if len(value) > UNCUT_LENGTH:
                        value = cut(value)
                    if key.strip is not None:
                        earlier = map(result.get, key.placeholders)
                        value = _compile(key.strip, *earlier).sub(key.kept, value)
                    result[key.name] = value
                    break
            else:
                if not key.optional:
                    return None
        return result


@lru_cache(maxsize=4096)
def _compile(pattern: str, *earlier: str | None) -> re.Pattern[str]:
    """Compiles a `strip` pattern. `earlier` holds the values of its placeholders, in order."""
    values = dict(zip(PLACEHOLDER.findall(pattern), earlier, strict=True))
    return re.compile(fill_placeholders(pattern, lambda name: values[name] or ""))


class Keyer:
    """Finds a pod's workload by the first rule whose `match` and required keys all hold."""

    def __init__(self, rules: Iterable[Keying], exported: Collection[str] | None = None) -> None:
        """If `exported` names the tags that the sources export, a pod's other tags are ignored."""
        rules = list(rules)
        self._rules = [_Rule(rule) for rule in rules]
        # Imported runs have no namespace. A rule that selects some takes what no other rule does.
        self._rules_for_imported = [
            *(rule for rule in self._rules if not rule.namespaces),
            *(rule for rule in self._rules if rule.namespaces and rule.imported),
        ]
        self._fields: dict[str, list[str]] = {}
        for field in sorted({field for rule in rules for field in rule.named_fields()}):
            kind, _, key = field.partition(":")
            if key:
                self._fields.setdefault(tag_name(kind, key), []).append(field)
        self._spellings = sorted({f.partition(":")[2] for fs in self._fields.values() for f in fs})
        self._exported = exported
        names = self._fields if exported is None else exported
        self._visible = {without_conflict(name) for name in names if self.reads(name)}
        self._colliding = {without_conflict(n) for n in names if without_conflict(n) != n}
        # This is cached, since the pods of one system mostly have the same label keys.
        self._tags_of = by_content(self._export)

    @property
    def tag_names(self) -> Collection[str]:
        """The tags that the rules read."""
        return self._fields.keys()

    def reads(self, name: str) -> bool:
        """Whether a tag can change a key: it is in `tag_names`, perhaps with a conflict suffix."""
        return name in self._fields or without_conflict(name) in self._fields

    def of_tags(
        self, tags: Mapping[str, str], namespace: str, pod: str, source: str = ""
    ) -> Workload | None:
        values = self._values(tags)
        values["namespace"], values["pod"], values["source"] = namespace, pod, source
        for rule in self._rules if namespace else self._rules_for_imported:
            if (key := rule.key(values)) is not None:
                return Workload(rule.name, key)
        return None

    def of_pod(self, metadata: Metadata, namespace: str, source: str = "") -> Workload | None:
        # The API server draws the name after admission: at most 58 characters and 5 random ones.
        name = metadata.name or f"{metadata.generate_name[:58]}xxxxx"
        return self.of_tags(self.tags_of(metadata), namespace, name, source)

    def names(self, rule: str, tags: Mapping[str, str]) -> dict[str, str]:
        """What to show for the parts of a key that are ids, given the tags of one of its pods."""
        values = self._values(tags)
        return {
            part: name
            for one in self._rules
            if one.name == rule
            for part, fields in one.shown_as.items()
            if (name := "/".join(filter(None, map(values.get, fields))))
        }

    def tags_of(self, metadata: Metadata) -> dict[str, str]:
        """The pod's tags that the rules read. `of_tags` gives them the key that `of_pod` gives."""
        owners = metadata.owner_references and {
            owner.kind: owner.name
            for owner in sorted(metadata.owner_references, key=lambda o: o.name, reverse=True)
        }
        parts = ("label", metadata.labels), ("annotation", metadata.annotations), ("owner", owners)
        tags = {}
        for kind, values in parts:
            if values:
                keys = values if len(values) <= _MAX_KEYS else filter(values.get, self._spellings)
                for name, key in self._tags_of(kind, [*keys]).items():
                    value = values[key]
                    tags[name] = cut(value) if len(value) > UNCUT_LENGTH else value
        return tags

    def _export(self, kind: str, present: list[str]) -> dict[str, str]:
        """Maps each tag that kube-state-metrics would export for these keys to its key."""
        colliding: dict[str, list[str]] = {}
        for key in present:
            if len(key) <= _MAX_KEY_LENGTH:
                name = tag_name(kind, key)
                if name in self._visible or (
                    CONFLICT in name and without_conflict(name) in self._visible
                ):
                    colliding.setdefault(name, []).append(key)
        tags = {}
        for name, keys in colliding.items():
            if len(keys) == 1:
                tags[name] = keys[0]
            elif self._exported is None or name in self._colliding:
                tags |= {f"{name}{CONFLICT}{i}": key for i, key in enumerate(sorted(keys), 1)}
            else:  # No conflict was ever exported, so the allowlist has the rule's spelling alone.
                named = self._fields.get(name, ())
                if spelled := [key for key in keys if f"{kind}:{key}" in named]:
                    tags[name] = spelled[0]
        return tags

    def _values(self, tags: Mapping[str, str]) -> dict[str, str]:
        """The value of each field that the rules name, such as `label:app`, taken from the tags."""
        values: dict[str, str] = {}
        conflicts: dict[str, list[str]] = {}
        for name, value in tags.items():
            if name in self._fields:
                for field in self._fields[name]:
                    values[field] = value
            elif value and (base := without_conflict(name)) in self._fields:
                conflicts.setdefault(base, []).append(name)
        for base, names in conflicts.items():
            fields, found = self._fields[base], [cut(tags[name]) for name in sorted(names)]
            # Unless the rules name every colliding key, we cannot tell whose value is whose.
            found = found if len(found) == len(fields) else [",".join(found)] * len(fields)
            values.update(zip(fields, found, strict=True))
        return values
