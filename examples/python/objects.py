"""The cluster's objects, read from the protocol's JSON."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
Amounts = Counter[str]
"""Resources in thousandths, so that all are whole numbers."""
Shape = tuple[str, tuple[tuple[str, int], ...]]
"""A pod's role and requests."""

SUFFIXES = {"m": 1} | {f"{prefix}i": 1000 << 10 * n for n, prefix in enumerate("KMGTPE", 1)}


def amounts(resources: Json) -> Amounts:
    result: Amounts = Counter()
    for name, text in resources.items():
        digits = text.rstrip("mKMGTPEi")
        result[name] = int(digits) * SUFFIXES.get(text[len(digits) :], 1000)
    return result


def quantities(resources: Amounts) -> Json:
    return {name: f"{n}m" if n % 1000 else str(n // 1000) for name, n in resources.items()}


def namespace(name: str) -> str:
    return name.rpartition("/")[0] or "default"


def selects(selector: list[Json], labels: dict[str, str]) -> bool:
    return all(meets(labels.get(term["key"]), term) for term in selector)


def meets(value: str | None, term: Json) -> bool:
    match term["operator"]:
        case "In":
            return value in term["values"]
        case "NotIn":
            return value not in term["values"]
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" if value is not None and value.removeprefix("-").isdecimal():
            difference = int(value) - int(term["values"][0])
            return difference > 0 if term["operator"] == "Gt" else difference < 0
    return False


class Node:
    def __init__(self, body: Json) -> None:
        self.name: str = body["name"]
        self.labels: dict[str, str] = body.get("labels", {})
        self.allocatable = amounts(body["allocatable"])
        self.cordoned: bool = body.get("cordoned", False)


class Queue:
    def __init__(self, body: Json) -> None:
        self.name: str = body["name"]
        self.parent: str | None = body.get("parent")
        self.limit = amounts(body.get("limit", {}))
        self.reserved = amounts(body.get("reserved", {}))
        self.guaranteed = amounts(body.get("guaranteed", {})) | self.reserved
        self.reclaimable: bool = body.get("reclaimable", True)
        self.closed: bool = body.get("closed", False)
        self.namespaces: list[str] | None = body.get("namespaces")


class Group:
    def __init__(self, body: Json) -> None:
        self.name: str = body["name"]
        self.uid: str = body["uid"]
        self.created: int = body["created"]
        self.queue: str = body["queue"]
        self.priority: int | None = body.get("priority")
        self.minimum: int = body["min"]
        self.role_minimums: dict[str, int] = body.get("roleMin", {})


class Budget:
    def __init__(self, body: Json) -> None:
        self.name: str = body["name"]
        self.selector: list[Json] = body["selector"]
        self.allowed: int = body["allowed"]


@dataclass
class Notes:
    """What the scheduler knows of a pod that the watch does not show."""

    assumed: str | None = None  # The node of a bind that may have landed.
    claimed: str | None = None  # The node on which room is held for it.
    evicting: bool = False  # An eviction may have landed.
    unevictable: bool = False  # An eviction was refused, and no dry run has passed since.
    inherited: bool = False  # An earlier scheduler bound it.
    trying: bool = False  # A dry run of its bind is in flight.
    confirming: bool = False  # Its group is being read afresh.
    confirmed: bool = False  # Its group's minimum was read after the pod appeared.


@dataclass(eq=False)
class Pod:
    name: str
    uid: str
    created: int
    priority: int
    requests: Amounts
    labels: dict[str, str]
    membership: Json
    role: str
    minimum: int
    precedence: int
    node_selector: list[Json]
    topology: dict[str, str]
    node: str | None
    nominated: str | None
    phase: str
    terminating: bool
    stuck: bool
    gated: bool
    never_evicts: bool
    protected: bool
    notes: Notes = field(default_factory=Notes)

    @staticmethod
    def read(body: Json) -> "Pod":
        return Pod(
            name=body["name"],
            uid=body["uid"],
            created=body["created"],
            priority=body["priority"],
            requests=+amounts(body["requests"]),
            labels=body.get("labels", {}),
            membership=body["membership"],
            role=body.get("role", ""),
            minimum=body.get("min", 0),
            precedence=body.get("precedence", 0),
            node_selector=body.get("constraints", {}).get("nodeSelector", []),
            topology=body.get("topology", {}),
            node=body.get("node"),
            nominated=body.get("nominated"),
            phase=body["phase"],
            terminating=body.get("terminating", False),
            stuck=body.get("stuck", False),
            gated=body.get("gated", False),
            never_evicts=body.get("neverEvicts", False),
            protected=body.get("protected", False),
        )

    @property
    def reference(self) -> Json:
        return {"name": self.name, "uid": self.uid}

    @property
    def gang(self) -> str:
        """Empty for another scheduler's pod."""
        return str(self.membership.get("gang", ""))

    @property
    def shape(self) -> Shape:
        return self.role, tuple(sorted(self.requests.items()))

    @property
    def host(self) -> str | None:
        """The node on which it takes room."""
        return (self.node or self.notes.assumed) if self.phase == "active" else None

    @property
    def alive(self) -> bool:
        return self.phase == "active" and not self.terminating

    @property
    def stays(self) -> bool:
        return self.alive and not self.notes.evicting

    @property
    def pending(self) -> bool:
        return self.stays and not self.host

    @property
    def succeeded(self) -> bool:
        return self.phase == "succeeded" and not self.terminating


Places = dict[Pod, str]
"""Pods, and the name of each one's node."""


def total(pods: Iterable[Pod]) -> Amounts:
    result: Amounts = Counter()
    for pod in pods:
        for name, amount in pod.requests.items():
            result[name] += amount
    return result
