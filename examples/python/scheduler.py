#!/usr/bin/env python3
"""A small gang scheduler that speaks the pipe protocol of docs/protocol.md.

    quiesce conform --exec 'python3 examples/python/scheduler.py'

It places gangs first-fit within queue limits and releases partial ones. It neither preempts nor
reclaims. Only the events and its own unfinished writes are kept; the rest is recounted each step.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Amounts = Counter[str]

KINDS = ("node", "queue", "group", "budget", "pod")
SUFFIXES = {"m": 1} | {f"{prefix}i": 1000 << 10 * n for n, prefix in enumerate("KMGTPE", 1)}


def amounts(resources: Json) -> Amounts:
    """Quantities in thousandths, so that all are whole numbers."""
    result: Amounts = Counter()
    for name, text in resources.items():
        digits = text.rstrip("mKMGTPEi")
        result[name] = int(digits) * SUFFIXES.get(text[len(digits) :], 1000)
    return result


def identity(kind: str, body: Json) -> str:
    return str(body["uid" if kind == "pod" else "name"])


def reference(pod: Json) -> Json:
    return {"name": pod["name"], "uid": pod["uid"]}


@dataclass
class Gang:
    name: str
    queue: str
    minimum: int
    members: list[Json]


class Scheduler:
    def __init__(self) -> None:
        self.objects: dict[str, dict[str, Json]] = {kind: {} for kind in KINDS}
        self.listed: set[str] = set()
        self.deleted: set[str] = set()  # UIDs answered `gone`, which a late watch may still show
        self.assumed: dict[str, str] = {}  # UID to node, for binds that may have landed
        self.evicted: set[str] = set()
        self.refused: dict[str, Json] = {}  # gang to the bind that was refused
        self.grace: dict[str, bool] = {}  # partial gang to whether its time is up
        self.actions: list[Json] = []

    def step(self, events: list[Json]) -> list[Json]:
        self.actions = []
        for event in events:
            self.handle(event)
            self.forget()
        if len(self.listed) == len(KINDS):
            for gang in self.gangs():
                self.start(gang)
                self.release_if_partial(gang)
        return self.actions

    def forget(self) -> None:
        """Drops all about pods that the watch no longer shows, since their UIDs may be reused."""
        known = self.objects["pod"]
        self.deleted &= known.keys()
        self.evicted &= known.keys()
        self.assumed = {uid: node for uid, node in self.assumed.items() if uid in known}
        self.refused = {gang: w for gang, w in self.refused.items() if self.pod(w["pod"]["uid"])}

    def handle(self, event: Json) -> None:
        match event:
            case {"type": "listed", "kind": kind, "objects": objects}:
                self.objects[kind] = {identity(kind, it[kind]): it[kind] for it in objects}
                self.listed.add(kind)
            case {"type": "seen", "object": wrapped}:
                ((kind, body),) = wrapped.items()
                self.objects[kind][identity(kind, body)] = body
            case {"type": "gone", "key": {"pod": pod}}:
                self.objects["pod"].pop(pod["uid"], None)
            case {"type": "gone", "key": key}:
                ((kind, name),) = key.items()
                self.objects[kind].pop(name, None)
            case {"type": "answered", "write": write, "outcome": outcome}:
                self.answered(write, outcome)
            case {"type": "fired", "timer": {"type": "grace", "of": gang}}:
                self.grace[gang] = True
            case {"type": "fired", "timer": {"type": "backoff", "of": gang}}:
                if gang in self.refused:
                    self.send(self.refused[gang] | {"type": "tryBind"})
            case {"type": "fired", "timer": {"type": "retry", "of": uid}}:
                if pod := self.pod(uid):
                    self.send({"type": "tryEvict", "pod": reference(pod)})

    def answered(self, write: Json, outcome: str) -> None:
        uid = write["pod"]["uid"]
        pod = self.pod(uid)
        if outcome == "gone" or pod is None:
            self.deleted.add(uid)
            return
        gang = pod["membership"]["gang"]
        match write["type"], outcome:
            case "bind", "unknown":
                self.send({"type": "settle", "pod": write["pod"]})
            case ("bind", "failed") | ("settle", "refused"):
                self.assumed.pop(uid, None)
            case _, "failed" | "unknown":
                self.send(write)
            case "bind" | "tryBind", "refused":
                self.assumed.pop(uid, None)
                self.refused[gang] = write
                self.set_timer("backoff", gang)
            case "tryBind", "done":
                self.refused.pop(gang, None)
            case "evict" | "tryEvict", "refused":
                self.set_timer("retry", uid)
            case "tryEvict", "done":
                self.evicted.discard(uid)

    def send(self, write: Json) -> None:
        self.actions.append({"type": "send", "write": write})

    def set_timer(self, kind: str, of: str) -> None:
        self.actions.append(
            {"type": "setTimer", "timer": {"type": kind, "of": of}, "afterMs": 30000}
        )

    def pods(self) -> list[Json]:
        return [pod for pod in self.objects["pod"].values() if pod["uid"] not in self.deleted]

    def pod(self, uid: str) -> Json | None:
        return next((pod for pod in self.pods() if pod["uid"] == uid), None)

    def node_of(self, pod: Json) -> str | None:
        """The node on which the pod takes room, if any."""
        if pod["phase"] != "active":
            return None
        node: str | None = pod.get("node") or self.assumed.get(pod["uid"])
        return node

    def stays(self, pod: Json) -> bool:
        return not pod.get("terminating") and pod["uid"] not in self.evicted

    def gangs(self) -> list[Gang]:
        gangs: dict[str, Gang] = {}
        for pod in sorted(self.pods(), key=lambda p: (-p["priority"], p["created"], p["name"])):
            member = pod["membership"]
            if member["type"] == "foreign":
                continue
            name = member["gang"]
            declared = self.objects["group"].get(name) if member["type"] == "group" else member
            if declared is not None:
                gang = Gang(name, declared["queue"], max(declared.get("min", 1), 1), [])
                gangs.setdefault(name, gang).members.append(pod)
        return list(gangs.values())

    def holding(self, gang: Gang) -> list[Json]:
        return [pod for pod in gang.members if self.node_of(pod) and self.stays(pod)]

    def missing(self, gang: Gang) -> int:
        succeeded = sum(pod["phase"] == "succeeded" for pod in gang.members)
        return gang.minimum - len(self.holding(gang)) - succeeded

    def start(self, gang: Gang) -> None:
        """Binds what is missing of the minimum all at once, then further members one by one."""
        waiting = [
            pod
            for pod in gang.members
            if pod["phase"] == "active" and self.stays(pod)
            if not self.node_of(pod) and not pod.get("gated")
        ]
        while gang.name not in self.refused and len(waiting) >= (
            count := max(self.missing(gang), 1)
        ):
            pods, waiting = waiting[:count], waiting[count:]
            if not self.within_limits(gang, pods) or not (places := self.place(pods)):
                return
            self.assumed |= {place["pod"]["uid"]: place["node"] for place in places}
            self.actions.append({"type": "bind", "places": places})

    def lineage(self, name: str | None) -> Iterator[Json]:
        """A queue and its ancestors, as far as they are known."""
        queues = {"default": {"name": "default"}} | self.objects["queue"]
        while name is not None and (queue := queues.pop(name, None)):
            yield queue
            name = queue.get("parent")

    def within_limits(self, gang: Gang, pods: list[Json]) -> bool:
        lineage = list(self.lineage(gang.queue))
        if not lineage or lineage[-1].get("parent") or any(q.get("closed") for q in lineage):
            return False
        for queue in lineage:
            below = [other for other in self.gangs() if queue in self.lineage(other.queue)]
            used = total(pods + [p for other in below for p in other.members if self.node_of(p)])
            if any(used[name] > most for name, most in amounts(queue.get("limit", {})).items()):
                return False
        return True

    def place(self, pods: list[Json]) -> list[Json] | None:
        nodes = {
            name: node for name, node in self.objects["node"].items() if not node.get("cordoned")
        }
        tenants = {
            name: [p for p in self.pods() if self.node_of(p) == name] for name in sorted(nodes)
        }
        places = []
        for pod in pods:
            for name, there in tenants.items():
                if total([*there, pod]) <= amounts(nodes[name]["allocatable"]):
                    there.append(pod)
                    places.append({"pod": reference(pod), "node": name})
                    break
            else:
                return None
        return places

    def release_if_partial(self, gang: Gang) -> None:
        holding = self.holding(gang)
        if not holding or self.missing(gang) <= 0:
            self.grace.pop(gang.name, None)
        elif gang.name not in self.grace:
            self.grace[gang.name] = False
            self.set_timer("grace", gang.name)
        elif self.grace[gang.name]:
            del self.grace[gang.name]
            self.evicted |= {pod["uid"] for pod in holding}
            self.actions.append({"type": "evict", "pods": [reference(pod) for pod in holding]})


def total(pods: Iterable[Json]) -> Amounts:
    return sum((amounts(pod["requests"]) for pod in pods), Counter())


def serve(name: str, kind: type[Scheduler]) -> None:
    scheduler = kind()
    for line in sys.stdin:
        request = json.loads(line)
        reply = {"id": request["id"]}
        match request["type"]:
            case "hello":
                reply |= {"version": 1, "name": name}
                reply |= {
                    "features": ["gangs", "queues", "queue-trees"],
                    "promises": ["gang-whole"],
                }
            case "start":
                scheduler = kind()
            case "step":
                reply["actions"] = scheduler.step(request["events"])
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve("first-fit", Scheduler)
