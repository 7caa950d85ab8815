"""Sending actions, and following each write until its outcome is known."""

from cache import Cache
from objects import Group, Json, Places, Pod

DELAY_MS = 30_000


class Writes:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.actions: list[Json] = []
        # The node at which a bind was refused. It goes by the pod's name, since a controller that
        # creates the pod and its group again does not change the webhook's mind.
        self.refusals: dict[str, str] = {}
        self.backing_off: set[str] = set()

    def take_actions(self) -> list[Json]:
        actions, self.actions = self.actions, []
        return actions

    def send(self, write: Json) -> None:
        self.actions.append({"type": "send", "write": write})

    def set_timer(self, kind: str, of: str) -> None:
        timer = {"type": kind, "of": of}
        self.actions.append({"type": "setTimer", "timer": timer, "afterMs": DELAY_MS})

    def cancel_timer(self, kind: str, of: str) -> None:
        self.actions.append({"type": "cancelTimer", "timer": {"type": kind, "of": of}})

    def bind(self, places: Places) -> None:
        for pod, node in places.items():
            pod.notes.assumed, pod.notes.claimed = node, None
        self.actions.append({"type": "bind", "places": listed(places)})

    def claim(self, places: Places, victims: list[Pod]) -> None:
        own, rules = self.cache.queue_of(next(iter(places))), []
        for pod, node in places.items():
            pod.notes.claimed = node
        for pod in victims:
            pod.notes.evicting = True
            rule = "preemption" if self.cache.queue_of(pod) == own else "reclaim"
            rules.append({"pod": pod.reference, "rule": rule})
        self.actions.append({"type": "claim", "places": listed(places), "victims": rules})

    def unclaim(self, pods: list[Pod]) -> None:
        for pod in pods:
            pod.notes.claimed = None
        self.actions.append({"type": "unclaim", "pods": [pod.reference for pod in pods]})

    def evict(self, pods: list[Pod]) -> None:
        for pod in pods:
            pod.notes.evicting = True
        self.actions.append({"type": "evict", "pods": [pod.reference for pod in pods]})

    def is_refused(self, pod: Pod) -> bool:
        return pod.name in self.refusals

    def try_bind(self, pod: Pod) -> None:
        """A refused pod is bound again only after a dry run, or its gang would fail for ever."""
        if not pod.notes.trying and pod.gang not in self.backing_off:
            pod.notes.trying = True
            node = self.refusals[pod.name]
            self.send({"type": "tryBind", "pod": pod.reference, "node": node})

    def is_confirmed(self, pod: Pod) -> bool:
        return pod.notes.confirmed

    def confirm(self, group: Group, pods: list[Pod]) -> None:
        """New pods can be seen before the raised minimum that they were created for."""
        is_asking = any(pod.notes.confirming for pod in self.members(group.name))
        if not is_asking and group.name not in self.backing_off:
            for pod in pods:
                pod.notes.confirming = True
            self.send({"type": "confirm", "gang": group.name, "min": group.minimum})

    def members(self, gang: str) -> list[Pod]:
        return [pod for pod in self.cache.pods.values() if pod.gang == gang]

    def back_off(self, gang: str) -> None:
        self.backing_off.add(gang)
        self.set_timer("backoff", gang)

    def end_backoff(self, gang: str) -> None:
        self.backing_off.discard(gang)

    def handle(self, event: Json) -> None:
        match event:
            case {"type": "answered", "write": {"type": "confirm", "gang": gang}}:
                self.confirm_answered(gang, event["outcome"])
            case {"type": "answered", "write": write, "outcome": outcome}:
                if pod := self.cache.pod(write["pod"]):
                    self.answered(pod, write, outcome)
            case {"type": "fired", "timer": {"type": "backoff", "of": gang}}:
                self.end_backoff(gang)
            case {"type": "fired", "timer": {"type": "retry", "of": uid}}:
                for pod in self.cache.pods.values():
                    if pod.uid == uid and pod.notes.unevictable:
                        self.send({"type": "tryEvict", "pod": pod.reference})

    def confirm_answered(self, gang: str, outcome: str) -> None:
        for pod in self.members(gang):
            pod.notes.confirmed |= pod.notes.confirming and outcome == "done"
            pod.notes.confirming = False
        if outcome != "done":
            self.back_off(gang)

    def answered(self, pod: Pod, write: Json, outcome: str) -> None:
        notes = pod.notes
        match write["type"], outcome:
            case ("bind", "unknown") | ("settle", "failed" | "unknown") if notes.assumed:
                self.send({"type": "settle", "pod": pod.reference})
            case ("bind", "failed") | ("settle", "refused") if notes.assumed:
                notes.assumed, notes.claimed = None, notes.assumed if pod.stays else None
            case "bind", "refused" if notes.assumed:
                notes.assumed = None
                self.refusals[pod.name] = write["node"]
                self.back_off(pod.gang)
            case "tryBind", "done":
                notes.trying = False
                self.refusals.pop(pod.name, None)
            case "tryBind", _:
                notes.trying = False
                self.back_off(pod.gang)
            case "evict", "failed" | "unknown" if notes.evicting:
                self.send(write)
            case "evict", "refused" if notes.evicting:
                notes.evicting, notes.unevictable = False, True
                self.set_timer("retry", pod.uid)
            case "tryEvict", "done":
                notes.unevictable = False
            case "tryEvict", _:
                self.set_timer("retry", pod.uid)


def listed(places: Places) -> list[Json]:
    return [{"pod": pod.reference, "node": node} for pod, node in places.items()]
