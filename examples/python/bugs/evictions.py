"""Bugs in choosing whom to evict."""

from budgets import Budgets
from gangs import Gang
from objects import Budget, Pod, Queue, total
from victims import Unit, Victims


class MutualReclaim(Victims):
    """A queue reclaims if any resource is within its guarantee, and yields if any is above."""

    def is_entitled(self, claimant: Gang, pods: list[Pod]) -> bool:
        asked = total(pods)
        for queue in self.quota.lineage(claimant.queue)[:1]:
            used = total(self.quota.inside(queue, self.cache.later(pods)))
            return any(used[name] + n <= queue.guaranteed[name] for name, n in asked.items())
        return False


class ReclaimOvershoots(Victims):
    """A queue that is below its guarantee reclaims for a gang of any size (volcano#3729)."""

    def is_entitled(self, claimant: Gang, pods: list[Pod]) -> bool:
        for queue in self.quota.lineage(claimant.queue)[:1]:
            used = total(self.quota.inside(queue, self.cache.later(pods)))
            named = [name for name in total(pods) if name in queue.guaranteed]
            return bool(named) and all(used[name] < queue.guaranteed[name] for name in named)
        return False


class AnyQueueReclaims(Victims):
    """A queue that would itself be borrowing reclaims from other borrowers (kueue#6925)."""

    def is_entitled(self, claimant: Gang, pods: list[Pod]) -> bool:
        return True


class ReclaimTakesGuaranteed(Victims):
    """Reclaim takes what the victim's guarantee covers."""

    def is_guarded(self, queue: Queue, victims: list[Pod], units: list[Unit]) -> bool:
        return not queue.reclaimable


class ReclaimGoesBelowGuarantee(Victims):
    """All of a queue that is above its guarantee is open to reclaim, however much is taken."""

    def is_guarded(self, queue: Queue, victims: list[Pod], units: list[Unit]) -> bool:
        inside = self.quota.inside(queue, (pod for unit in units for pod in unit.pods))
        return not queue.reclaimable or self.covered(queue, units).issuperset(inside)


class ParentGuaranteeIgnored(Victims):
    """Only the guarantee of the victim's own queue protects it."""

    def is_guarded(self, queue: Queue, victims: list[Pod], units: list[Unit]) -> bool:
        if self.quota.is_leaf(queue.name):
            return super().is_guarded(queue, victims, units)
        return not queue.reclaimable


class ReclaimableIgnored(Victims):
    """Reclaim takes from a queue that is not reclaimable."""

    def is_guarded(self, queue: Queue, victims: list[Pod], units: list[Unit]) -> bool:
        return not self.covered(queue, units).isdisjoint(victims)


class ParentReclaimableIgnored(Victims):
    """Reclaim takes from the children of a queue that is not reclaimable."""

    def is_guarded(self, queue: Queue, victims: list[Pod], units: list[Unit]) -> bool:
        if self.quota.is_leaf(queue.name):
            return super().is_guarded(queue, victims, units)
        return not self.covered(queue, units).isdisjoint(victims)


class PreemptsAcrossQueues(Victims):
    """Higher priority is reason enough to evict from another queue (kueue#3779)."""

    def may_reclaim(
        self, claimant: Gang, pods: list[Pod], gang: Gang, victims: list[Pod], units: list[Unit]
    ) -> bool:
        may_reclaim = super().may_reclaim(claimant, pods, gang, victims, units)
        return may_reclaim or self.outranks(claimant, gang)


class PreemptsEqualPriority(Victims):
    """A gang preempts gangs of its own priority, which preempt it back."""

    def outranks(self, claimant: Gang, gang: Gang) -> bool:
        return claimant.priority >= gang.priority


class ProtectedPodsEvicted(Victims):
    """Protected pods are evicted."""

    def are_protected(self, victims: list[Pod]) -> bool:
        return False


class ForeignPodsEvicted(Victims):
    """Another scheduler's pods of lower priority are evicted."""

    def candidates(self, claimant: Gang, pods: list[Pod], gangs: list[Gang]) -> list[list[Pod]]:
        foreign = [it for it in self.cache.now() if not it.gang and it.stays and not it.protected]
        lower = [[it] for it in foreign if it.priority < claimant.priority]
        return sorted(lower, key=lambda it: it[0].uid) + super().candidates(claimant, pods, gangs)


class HighestVictimsFirst(Victims):
    """The candidates are sorted the wrong way round, so the highest priority goes first."""

    def candidates(self, claimant: Gang, pods: list[Pod], gangs: list[Gang]) -> list[list[Pod]]:
        return super().candidates(claimant, pods, gangs)[::-1]


class LargestVictimsFirst(Victims):
    """To evict few gangs, the largest goes first, whatever its priority."""

    def candidates(self, claimant: Gang, pods: list[Pod], gangs: list[Gang]) -> list[list[Pod]]:
        candidates = super().candidates(claimant, pods, gangs)
        return sorted(candidates, key=lambda victims: -total(victims).total())


class BudgetsIgnored(Budgets):
    """Disruption budgets are ignored."""

    def covers(self, budget: Budget, pod: Pod) -> bool:
        return False


class BudgetCheckedForEachVictim(Budgets):
    """Each victim must fit its budget alone, but not the victims together."""

    def allow(self, victims: list[Pod]) -> bool:
        allow = super().allow
        return all(allow([pod]) for pod in victims)


class BudgetForgetsEvictionsInFlight(Budgets):
    """A budget is spent again until the watch shows that it was spent."""

    def drawn(self, budget: Budget, victims: list[Pod]) -> int:
        return sum(self.covers(budget, pod) for pod in victims)
