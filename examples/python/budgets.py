"""Whether the API server would let some pods be evicted together."""

from cache import Cache
from objects import Budget, Pod, namespace, selects


class Budgets:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache

    def allow(self, victims: list[Pod]) -> bool:
        for pod in victims:
            budgets = [it for it in self.cache.budgets.values() if self.covers(it, pod)]
            # The eviction API refuses a pod that is under two budgets.
            if pod.notes.unevictable or len(budgets) > 1:
                return False
            if budgets and self.drawn(budgets[0], victims) > budgets[0].allowed:
                return False
        return True

    def covers(self, budget: Budget, pod: Pod) -> bool:
        is_near = namespace(budget.name) == namespace(pod.name)
        return is_near and selects(budget.selector, pod.labels)

    def drawn(self, budget: Budget, victims: list[Pod]) -> int:
        """Evictions in flight count, since `allowed` does not show them yet."""
        in_flight = [pod for pod in self.cache.pods.values() if pod.notes.evicting]
        return sum(self.covers(budget, pod) for pod in {*victims, *in_flight})
