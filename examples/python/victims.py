"""Whom a gang that is below its minimum may evict.

A queue's guarantee covers its pods by priority and then age, as far as it reaches. A gang preempts
gangs of lower priority in its own queue. If its queue would stay within its guarantee, it also
reclaims from other queues what theirs do not cover. The lowest go first, and no gang goes while a
guarantee keeps a lower one in its queue.

No eviction leaves a guarantee covering less, or lower priorities, than before. Each either puts a
guarantee to better use or runs a higher priority, so evictions end.
"""

from collections.abc import Callable
from dataclasses import dataclass

from budgets import Budgets
from cache import Cache
from gangs import Gang, Gangs
from objects import Amounts, Pod, Queue, total
from quota import Quota


@dataclass
class Unit:
    """A gang's minimum, or one member above it."""

    gang: Gang
    pods: list[Pod]
    is_surplus: bool


class Victims:
    def __init__(self, cache: Cache, gangs: Gangs, quota: Quota, budgets: Budgets) -> None:
        self.cache, self.gangs, self.quota, self.budgets = cache, gangs, quota, budgets

    def choose(
        self, candidates: list[list[Pod]], suffice: Callable[[list[Pod]], bool]
    ) -> list[Pod]:
        """Takes candidates in order until they suffice, then spares those that it can."""
        chosen: list[list[Pod]] = []
        for candidate in candidates:
            if self.budgets.allow(union([*chosen, candidate])):
                chosen.append(candidate)
                if suffice(union(chosen)):
                    break
        else:
            return []
        for candidate in chosen[::-1]:
            others = [other for other in chosen if other is not candidate]
            if suffice(union(others)):
                chosen = others
        return union(chosen)

    def candidates(self, claimant: Gang, pods: list[Pod], gangs: list[Gang]) -> list[list[Pod]]:
        """What may be evicted for these pods, lowest first. A minimum takes its gang with it."""
        units, candidates = self.units(gangs), []
        spared: dict[str, int] = {}  # By queue, the lowest priority that the rules have spared.
        for unit in reversed(units):
            gang = unit.gang
            victims = unit.pods if unit.is_surplus else self.gangs.bound(gang)
            if gang is claimant or self.are_protected(victims):
                continue
            is_near = self.quota.lineage(gang.queue) == self.quota.lineage(claimant.queue)
            rule = self.may_preempt if is_near else self.may_reclaim
            if self.gangs.claimants(gang) or not rule(claimant, pods, gang, victims, units):
                spared.setdefault(gang.queue, gang.priority)
            elif unit.is_surplus or gang.priority <= spared.get(gang.queue, gang.priority):
                candidates.append(victims)
        return candidates

    def units(self, gangs: list[Gang]) -> list[Unit]:
        """All that is placed, best first."""
        units = []
        for gang in gangs:
            placed = self.gangs.bound(gang) + self.gangs.claimants(gang)
            minimum, surplus = self.gangs.split(gang, placed)
            units += [Unit(gang, minimum, False)] if minimum else []
            units += [Unit(gang, [pod], True) for pod in reversed(surplus)]
        return sorted(units, key=lambda unit: (-unit.gang.priority, unit.is_surplus))

    def are_protected(self, victims: list[Pod]) -> bool:
        return any(pod.protected for pod in victims)

    def outranks(self, claimant: Gang, gang: Gang) -> bool:
        return claimant.priority > gang.priority

    def may_preempt(
        self, claimant: Gang, pods: list[Pod], gang: Gang, victims: list[Pod], units: list[Unit]
    ) -> bool:
        lineage = self.quota.lineage(claimant.queue)
        if not lineage or not self.outranks(claimant, gang):
            return False
        # A claimant that took a covered victim's place uncovered would be reclaimed in turn.
        has_rival = any(it.guaranteed and it not in lineage for it in self.cache.queues.values())
        if not has_rival or self.covered(lineage[0], units).isdisjoint(victims):
            return True
        ahead = [unit for unit in units if not self.outranks(claimant, unit.gang)]
        return self.covered(lineage[0], [*ahead, Unit(claimant, pods, False)]).issuperset(pods)

    def may_reclaim(
        self, claimant: Gang, pods: list[Pod], gang: Gang, victims: list[Pod], units: list[Unit]
    ) -> bool:
        return self.is_entitled(claimant, pods) and not any(
            self.is_guarded(queue, victims, units) for queue in self.guardians(claimant, gang)
        )

    def is_entitled(self, claimant: Gang, pods: list[Pod]) -> bool:
        return any(
            self.is_within(queue, pods, total(self.quota.inside(queue, self.cache.later(pods))))
            for queue in self.quota.lineage(claimant.queue)[:1]
        )

    def guardians(self, claimant: Gang, gang: Gang) -> list[Queue]:
        """The queues that the gang is in and the claimant is not."""
        shared = self.quota.lineage(claimant.queue)
        return [queue for queue in self.quota.lineage(gang.queue) if queue not in shared]

    def is_guarded(self, queue: Queue, victims: list[Pod], units: list[Unit]) -> bool:
        return not queue.reclaimable or not self.covered(queue, units).isdisjoint(victims)

    def covered(self, queue: Queue, units: list[Unit]) -> set[Pod]:
        covered: set[Pod] = set()
        passed_over: set[Gang] = set()
        for unit in units if queue.guaranteed else ():
            if unit.gang in passed_over or queue not in self.quota.lineage(unit.gang.queue):
                continue
            if self.is_within(queue, unit.pods, total(covered)):
                covered.update(unit.pods)
            elif not unit.is_surplus:
                passed_over.add(unit.gang)
        return covered

    def is_within(self, queue: Queue, pods: list[Pod], used: Amounts) -> bool:
        """The pods ask for something that the guarantee names, and it has room for all such."""
        asked = {name: n for name, n in total(pods).items() if name in queue.guaranteed}
        return bool(asked) and all(used[it] + n <= queue.guaranteed[it] for it, n in asked.items())


def union(candidates: list[list[Pod]]) -> list[Pod]:
    return list(dict.fromkeys(pod for candidate in candidates for pod in candidate))
