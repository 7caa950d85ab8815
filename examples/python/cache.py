"""What the watches have shown, and who takes room according to that."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from objects import Budget, Group, Json, Node, Notes, Places, Pod, Queue, quantities, total

KINDS = {"node", "queue", "group", "budget", "pod"}


class Cache:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.queues: dict[str, Queue] = {}
        self.groups: dict[str, Group] = {}
        self.budgets: dict[str, Budget] = {}
        self.pods: dict[str, Pod] = {}
        self.listed: set[str] = set()
        self.deleted: set[str] = set()  # Pods answered `gone`, which a late watch may still show.
        self.adoptions: dict[str, str] = {}  # The group that an owner's pods are being put into.

    def is_synced(self) -> bool:
        return self.listed >= KINDS

    def key(self, pod: Json) -> str:
        return str(pod["uid"])

    def pod(self, reference: Json) -> Pod | None:
        return self.pods.get(self.key(reference))

    def named(self, kind: str) -> dict[str, Any]:
        stores: dict[str, dict[str, Any]] = {
            "node": self.nodes,
            "queue": self.queues,
            "group": self.groups,
            "budget": self.budgets,
        }
        return stores[kind]

    def handle(self, event: Json) -> None:
        match event:
            case {"type": "listed", "kind": kind, "objects": objects} if kind in KINDS:
                self.replace(kind, [wrapped[kind] for wrapped in objects])
            case {"type": "seen", "object": {"pod": body}}:
                self.put_pod(body)
            case {"type": "seen", "object": wrapped} if wrapped.keys() <= KINDS:
                self.put(*next(iter(wrapped.items())))
            case {"type": "gone", "key": {"pod": reference}}:
                self.drop_pod(self.key(reference))
            case {"type": "gone", "key": key} if key.keys() <= KINDS:
                self.drop(*next(iter(key.items())))
            case {"type": "answered", "write": {"pod": reference}, "outcome": "gone"}:
                self.bury(self.key(reference))

    def replace(self, kind: str, bodies: list[Json]) -> None:
        """Whatever a list lacks was deleted while the watch was down."""
        self.listed.add(kind)
        if kind == "pod":
            for key in (self.pods.keys() | self.deleted) - {self.key(body) for body in bodies}:
                self.drop_pod(key)
            for body in bodies:
                self.put_pod(body)
        else:
            for name in self.named(kind).keys() - {body["name"] for body in bodies}:
                self.drop(kind, name)
            for body in bodies:
                self.put(kind, body)

    def put(self, kind: str, body: Json) -> None:
        read = {"node": Node, "queue": Queue, "group": Group, "budget": Budget}[kind]
        self.named(kind)[body["name"]] = read(body)

    def drop(self, kind: str, name: str) -> None:
        if self.named(kind).pop(name, None) and kind == "group":
            self.adoptions = {owner: it for owner, it in self.adoptions.items() if it != name}

    def put_pod(self, body: Json) -> None:
        if self.key(body) in self.deleted:
            return
        pod, before = Pod.read(body), self.pod(body)
        if pod.alive:
            pod.notes = before.notes if before else Notes()
        if pod.alive and pod.node:
            pod.notes.inherited |= not (before and before.host) and pod.membership["type"] != "solo"
            pod.notes.assumed = pod.notes.claimed = None
        self.pods[self.key(body)] = pod
        if before and before.gang != pod.gang and before.membership["type"] != "group":
            self.adoptions[before.gang] = pod.gang
        self.adopt()

    def adopt(self) -> None:
        """Once one of an owner's pods is put into a group, the others must not start alone."""
        for pod in self.pods.values() if self.adoptions else ():
            if pod.membership["type"] != "group" and pod.gang in self.adoptions:
                pod.membership = {"type": "group", "gang": self.adoptions[pod.gang]}

    def drop_pod(self, key: str) -> None:
        self.pods.pop(key, None)
        self.deleted.discard(key)

    def bury(self, key: str) -> None:
        if self.pods.pop(key, None):
            self.deleted.add(key)

    def group_of(self, pod: Pod) -> Group | None:
        return self.groups.get(pod.gang) if pod.membership["type"] == "group" else None

    def queue_of(self, pod: Pod) -> str | None:
        group = self.group_of(pod)
        return group.queue if group else pod.membership.get("queue")

    def now(self) -> Places:
        """Who takes room, leaving pods and binds in flight included."""
        return {pod: host for pod in self.pods.values() if (host := pod.host)}

    def later(self, without: Iterable[Pod] = ()) -> Places:
        """Who will take room once the leaving pods have gone and the claimants are bound."""
        absent = set(without)
        return {
            pod: node
            for pod in self.pods.values()
            if (pod.stays or pod.stuck) and pod not in absent
            if (node := pod.host or pod.notes.claimed)
        }

    def ledger(self) -> Json:
        nodes: dict[str, list[Pod]] = defaultdict(list)
        queues: dict[str, list[Pod]] = defaultdict(list)
        for pod, node in self.now().items():
            if pod.requests:
                nodes[node].append(pod)
                if not pod.stuck and (queue := self.queue_of(pod)):
                    queues[queue].append(pod)
        return {
            "pods": sorted(pod.uid for pod in self.pods.values()),
            "nodes": {name: quantities(total(pods)) for name, pods in nodes.items()},
            "queues": {name: quantities(total(pods)) for name, pods in queues.items()},
        }
