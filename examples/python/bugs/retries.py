"""Bugs in following writes, and in timers."""

from budgets import Budgets
from cache import Cache
from gangs import Gang, Gangs
from objects import Json, Places, Pod
from release import Release
from writes import Writes


class BackoffRevivesDeleted(Writes):
    """A backoff timer puts back the pods that it parked, deleted or not (kueue#5511)."""

    def __init__(self, cache: Cache) -> None:
        super().__init__(cache)
        self.parked: dict[str, list[Pod]] = {}

    def back_off(self, gang: str) -> None:
        super().back_off(gang)
        self.parked[gang] = [pod for pod in self.members(gang) if pod.pending]

    def end_backoff(self, gang: str) -> None:
        super().end_backoff(gang)
        for pod in self.parked.pop(gang, []):
            self.cache.pods.setdefault(self.cache.key(pod.reference), pod)


class NoDryRunAfterRefusal(Writes):
    """A gang whose bind is refused starts again after each backoff, and is released again."""

    def end_backoff(self, gang: str) -> None:
        super().end_backoff(gang)
        for pod in self.members(gang):
            self.refusals.pop(pod.name, None)


class TimedOutBindTakenAsFailed(Writes):
    """A bind that timed out gives up its room, although it may have landed."""

    def answered(self, pod: Pod, write: Json, outcome: str) -> None:
        if (write["type"], outcome) == ("bind", "unknown"):
            pod.notes.assumed = None
        else:
            super().answered(pod, write, outcome)


class TimedOutBindTakenAsDone(Writes):
    """A bind that timed out is assumed for good, although it may never land."""

    def answered(self, pod: Pod, write: Json, outcome: str) -> None:
        if (write["type"], outcome) != ("bind", "unknown"):
            super().answered(pod, write, outcome)


class FailedBindStaysAssumed(Writes):
    """A bind that failed is never undone in the cache."""

    def answered(self, pod: Pod, write: Json, outcome: str) -> None:
        if (write["type"], outcome) != ("bind", "failed"):
            super().answered(pod, write, outcome)


class FailedBindDropsPod(Writes):
    """A pod whose bind failed is dropped from the line until it changes."""

    def answered(self, pod: Pod, write: Json, outcome: str) -> None:
        if (write["type"], outcome) == ("bind", "failed"):
            pod.notes.assumed, pod.gated = None, True
        else:
            super().answered(pod, write, outcome)


class AssumptionEndsWithAnswer(Writes):
    """A bind's room is given up when the bind succeeds, before the watch shows the pod there."""

    def answered(self, pod: Pod, write: Json, outcome: str) -> None:
        if (write["type"], outcome) == ("bind", "done"):
            pod.notes.assumed = None
        super().answered(pod, write, outcome)


class AssumptionExpires(Writes):
    """An assumed pod expires if the watch is slow to show it bound (kubernetes#106361)."""

    def bind(self, places: Places) -> None:
        super().bind(places)
        for pod in places:
            self.set_timer("retry", pod.uid)

    def handle(self, event: Json) -> None:
        super().handle(event)
        for pod in self.cache.pods.values():
            if event.get("timer") == {"type": "retry", "of": pod.uid}:
                pod.notes.assumed = None


class FailedEvictionNotRetried(Writes):
    """A claimant waits for good for a victim whose eviction failed (kueue#7665)."""

    def answered(self, pod: Pod, write: Json, outcome: str) -> None:
        if (write["type"], outcome) != ("evict", "failed"):
            super().answered(pod, write, outcome)


class RefusedEvictionTakenAsDone(Writes):
    """A claimant holds room for good behind a victim whose eviction was refused."""

    def answered(self, pod: Pod, write: Json, outcome: str) -> None:
        if (write["type"], outcome) != ("evict", "refused"):
            super().answered(pod, write, outcome)


class FreedRoomNotHeld(Writes):
    """Nothing holds the room that victims free, so their replacements take it (kueue#13662)."""

    def claim(self, places: Places, victims: list[Pod]) -> None:
        self.evict(victims)
        self.actions[-1]["claimant"] = next(iter(places)).gang


class MinimumNotConfirmed(Writes):
    """New pods are bound under a minimum that was raised before they appeared (volcano#6010)."""

    def is_confirmed(self, pod: Pod) -> bool:
        return True


class PartialGangNeverReleased(Release):
    """A gang whose start failed keeps its room for good."""

    def release(self, gang: Gang) -> None:
        pass


class RemnantNeverReleased(Release):
    """A gang that lost a member for good keeps others waiting (volcano#5805)."""

    def is_partial(self, gang: Gang) -> bool:
        return super().is_partial(gang) and not self.gangs.is_degraded(gang)


class ReleaseIgnoresBudgets(Release):
    """A partial gang is released whatever its disruption budget allows."""

    def release(self, gang: Gang) -> None:
        pods = self.gangs.bound(gang)
        if not any(pod.notes.unevictable for pod in pods):
            self.writes.evict(pods)


class GraceTimerEvictsCopies(Release):
    """A release evicts the members that the gang had when its timer was set, deleted or not."""

    def __init__(self, gangs: Gangs, budgets: Budgets, writes: Writes) -> None:
        super().__init__(gangs, budgets, writes)
        self.copies: dict[str, list[Pod]] = {}

    def begin_grace(self, gang: Gang) -> None:
        super().begin_grace(gang)
        self.copies[gang.name] = self.gangs.bound(gang)

    def release(self, gang: Gang) -> None:
        if self.budgets.allow(pods := self.gangs.bound(gang)):
            uids = {pod.uid for pod in pods}
            stale = [pod for pod in self.copies.pop(gang.name, []) if pod.uid not in uids]
            self.writes.evict(pods + stale)
