"""Tags: a pod's labels, annotations and owners as kube-state-metrics names them."""

import re
from functools import lru_cache

CONFLICT = "_conflict"
# An annotation may hold 256 KiB. Only this much of it is matched against patterns or kept in a key.
MAX_VALUE_LENGTH = 512
# Azure's managed Prometheus fails a whole scrape in which one label's value is longer.
MAX_VALUE_BYTES = 1023
# A character takes at most four bytes, so `cut` leaves a value of this length as it is.
UNCUT_LENGTH = MAX_VALUE_BYTES // 4


def cut(value: str) -> str:
    """The start of a value, which is all that keys depend on and all that we export."""
    value = value[:MAX_VALUE_LENGTH]
    return value if value.isascii() else value.encode()[:MAX_VALUE_BYTES].decode(errors="ignore")


@lru_cache(maxsize=4096)
def tag_name(kind: str, key: str) -> str:
    """The exported name of a key: label `tekton.dev/taskRun` is `label_tekton_dev_task_run`."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", key)
    return f"{kind}_{re.sub(r'([a-z0-9])(?=[A-Z])', lambda m: m[1] + '_', plain).lower()}"


def without_conflict(name: str) -> str:
    """Strips the suffix from NAME_conflict1 and so on, as which colliding keys are exported."""
    base, found, number = name.rpartition(CONFLICT)
    return base if found and number.isdigit() else name
