"""Bugs in when the cycle runs, and whose turn it is."""

from cycle import Cycle
from gangs import Gang
from objects import Json, Places, Pod


class SleepsThroughNewNode(Cycle):
    """Waiting gangs are not tried again when a node is added."""

    def wakes(self, event: Json) -> bool:
        return super().wakes(event) and "node" not in event.get("object", {})


class SleepsThroughQueueChange(Cycle):
    """Waiting gangs are not tried again when a queue changes."""

    def wakes(self, event: Json) -> bool:
        return super().wakes(event) and "queue" not in event.get("object", {})


class SleepsThroughLateGroup(Cycle):
    """Pods that are seen before their group are not tried again when it arrives."""

    def wakes(self, event: Json) -> bool:
        return super().wakes(event) and "group" not in event.get("object", {})


class SleepsThroughFinishedPod(Cycle):
    """Waiting gangs are tried again when a pod is deleted, but not when it finishes."""

    def wakes(self, event: Json) -> bool:
        phase = event.get("object", {}).get("pod", {}).get("phase", "active")
        return super().wakes(event) and phase == "active"


class HeadOfLineBlocksAll(Cycle):
    """A gang that can never start keeps every gang behind it waiting."""

    def line(self, gangs: list[Gang]) -> list[Gang]:
        return super().line(gangs)[:1]


class SurplusSkipsQuota(Cycle):
    """Quota is checked when a gang starts, but not for members above its minimum."""

    def fit(self, gang: Gang, pods: list[Pod], *moments: Places) -> Places | None:
        if self.gangs.lacks(gang):
            return super().fit(gang, pods, *moments)
        return self.placement.find(pods, self.placement.load(pods, *moments))


class SurplusGrowsInClosedQueue(Cycle):
    """A running gang keeps growing in a closed queue."""

    def may_start(self, gang: Gang) -> bool:
        return super().may_start(gang) or bool(self.gangs.bound(gang))


class ClosedQueueBlocksReplacement(Cycle):
    """A running gang cannot replace a lost member once its queue is closed."""

    def may_start(self, gang: Gang) -> bool:
        return self.quota.is_open_to(gang)


class NeverEvictsIgnored(Cycle):
    """A gang with `preemptionPolicy: Never` evicts others."""

    def may_evict(self, gang: Gang, pods: list[Pod]) -> bool:
        return not self.gangs.claimants(gang)


class ClaimNeverGivenUp(Cycle):
    """Room stays held for a claimant that cannot use it any more (kubernetes#102339)."""

    def review_claims(self, gangs: list[Gang]) -> None:
        for gang in gangs:
            places = {pod: node for pod in gang.members if (node := pod.notes.claimed)}
            if places and self.is_of_use(gang, places) and self.is_vacated(gang, places):
                self.writes.bind(places)


class ClaimBoundWithoutItsGang(Cycle):
    """What is left of a claim is bound, although one of the claimant's pods was deleted."""

    def is_complete(self, gang: Gang, pods: list[Pod]) -> bool:
        return True


class ClaimSkipsFilters(Cycle):
    """A claimant is bound to its nominated node, although that was cordoned meanwhile."""

    def holds(self, gang: Gang, places: Places, tenants: Places) -> bool:
        cordoned = [node for node in self.cache.nodes.values() if node.cordoned]
        for node in cordoned:
            node.cordoned = False
        holds = super().holds(gang, places, tenants)
        for node in cordoned:
            node.cordoned = True
        return holds


class ClaimSkipsQuota(Cycle):
    """A claimant is bound as soon as its nodes have room, while its victims still take quota."""

    def is_vacated(self, gang: Gang, places: Places) -> bool:
        return self.placement.still_fit(places, self.placement.load(list(places), self.cache.now()))
