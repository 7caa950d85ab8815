"""The queue tree: who may start in it, and within which limits."""

from collections import Counter
from collections.abc import Iterable

from cache import Cache
from gangs import Gang
from objects import Amounts, Pod, Queue, namespace, total

DEFAULT = Queue({"name": "default"})


class Quota:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache

    def lineage(self, name: str | None) -> list[Queue]:
        """A queue and its ancestors, or nothing if one is missing or they form a cycle."""
        if not self.cache.queues:
            return [DEFAULT]
        queues, lineage = {"default": DEFAULT} | self.cache.queues, []
        while name is not None:
            if name not in queues:
                return []
            lineage.append(queues.pop(name))
            name = lineage[-1].parent
        return lineage

    def children(self, parent: str | None) -> list[Queue]:
        return [queue for queue in self.cache.queues.values() if queue.parent == parent]

    def is_open_to(self, gang: Gang) -> bool:
        lineage = self.lineage(gang.queue)
        admit = all(self.welcomes(it, gang) and not self.is_closed(it, gang) for it in lineage)
        return bool(lineage) and admit and self.is_leaf(gang.queue)

    def is_leaf(self, name: str) -> bool:
        return not self.children(name)

    def is_closed(self, queue: Queue, gang: Gang) -> bool:
        return queue.closed

    def welcomes(self, queue: Queue, gang: Gang) -> bool:
        return queue.namespaces is None or namespace(gang.name) in queue.namespaces

    def is_charged(self, pod: Pod) -> bool:
        return not pod.stuck and self.cache.queue_of(pod) is not None

    def inside(self, queue: Queue | None, pods: Iterable[Pod]) -> list[Pod]:
        """Those that are charged to a queue or one below it. `None` is the whole cluster."""
        charged = (pod for pod in pods if self.is_charged(pod))
        return [it for it in charged if not queue or queue in self.lineage(self.cache.queue_of(it))]

    def footprint(self, queue: Queue | None, pods: list[Pod]) -> Amounts:
        """What a queue keeps from others: what its pods take, and what is reserved but idle."""
        pods = self.inside(queue, pods)
        used = total(pods)
        for child in self.children(queue.name if queue else None):
            used += self.footprint(child, pods) - total(self.inside(child, pods))
        return used | queue.reserved if queue else used

    def limits(self, gang: Gang) -> list[tuple[Queue | None, Amounts]]:
        limits = [(queue, queue.limit) for queue in self.lineage(gang.queue)]
        return [*limits, (None, self.cluster_limit())]

    def cluster_limit(self) -> Amounts:
        """What other schedulers leave of each resource that some queue reserves."""
        names = {name for queue in self.cache.queues.values() for name in queue.reserved}
        if not names:
            return Counter()
        left = sum((node.allocatable for node in self.cache.nodes.values()), Counter[str]())
        left -= total(pod for pod in self.cache.later() if not pod.gang and pod.stays)
        return Counter({name: left[name] for name in names})

    def allows(self, gang: Gang, pods: list[Pod], beside: Iterable[Pod]) -> bool:
        others = list(beside)
        return not any(
            self.exceeds(limit, self.footprint(queue, others), self.footprint(queue, others + pods))
            for queue, limit in self.limits(gang)
            if limit
        )

    def exceeds(self, limit: Amounts, before: Amounts, after: Amounts) -> bool:
        """A queue that is above one limit may still start what asks for none of that resource."""
        return any(after[name] > max(most, before[name]) for name, most in limit.items())
