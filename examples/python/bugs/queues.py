"""Bugs in queues and their limits."""

from collections import Counter
from collections.abc import Iterable

from gangs import Gang
from objects import Amounts, Pod, Queue, total
from quota import DEFAULT, Quota


class GrandparentLimitIgnored(Quota):
    """Only the limits of a queue and its parent are checked."""

    def limits(self, gang: Gang) -> list[tuple[Queue | None, Amounts]]:
        *queues, cluster = super().limits(gang)
        return [*queues[:2], cluster]


class SiblingsNotCounted(Quota):
    """A parent's limit is compared with the use of the gang's own queue only."""

    def limits(self, gang: Gang) -> list[tuple[Queue | None, Amounts]]:
        *queues, cluster = super().limits(gang)
        return [*((queues[0][0], limit) for _, limit in queues), cluster]


class LimitCheckedForEachPod(Quota):
    """Each member must fit the limit alone, but not the gang together."""

    def allows(self, gang: Gang, pods: list[Pod], beside: Iterable[Pod]) -> bool:
        allows, others = super().allows, list(beside)
        return all(allows(gang, [pod], others) for pod in pods)


class LimitCheckedBeforeAdding(Quota):
    """A queue that is below its limit may start a gang of any size."""

    def exceeds(self, limit: Amounts, before: Amounts, after: Amounts) -> bool:
        return any(after[name] > before[name] >= most for name, most in limit.items())


class LimitNeedsEveryResource(Quota):
    """A queue counts as over its limit only if it is over in every resource."""

    def exceeds(self, limit: Amounts, before: Amounts, after: Amounts) -> bool:
        is_over_in_all = all(after[name] > most for name, most in limit.items())
        return is_over_in_all and super().exceeds(limit, before, after)


class ZeroLimitMeansNone(Quota):
    """A limit of zero is read as no limit."""

    def exceeds(self, limit: Amounts, before: Amounts, after: Amounts) -> bool:
        return super().exceeds(+limit, before, after)


class UnnamedResourceForbidden(Quota):
    """A resource that a limit does not name is limited to zero."""

    def exceeds(self, limit: Amounts, before: Amounts, after: Amounts) -> bool:
        padded = Counter({name: limit[name] for name in (*limit, *after)})
        return super().exceeds(padded, before, after)


class QuotaOverflows(Quota):
    """A queue's use is added up in 64 bits, and wraps (kueue#11137)."""

    def exceeds(self, limit: Amounts, before: Amounts, after: Amounts) -> bool:
        wrapped = Counter({name: (n + 2**63) % 2**64 - 2**63 for name, n in after.items()})
        return super().exceeds(limit, before, wrapped)


class TerminatingPodsTakeNoQuota(Quota):
    """A pod's quota is given back as soon as it starts to terminate."""

    def is_charged(self, pod: Pod) -> bool:
        return super().is_charged(pod) and not pod.terminating


class BindsInFlightTakeNoQuota(Quota):
    """A pod takes quota only once the watch shows it bound."""

    def is_charged(self, pod: Pod) -> bool:
        return super().is_charged(pod) and not pod.notes.assumed


class StuckPodsKeepQuota(Quota):
    """A pod that never finishes terminating blocks its queue for good."""

    def is_charged(self, pod: Pod) -> bool:
        return self.cache.queue_of(pod) is not None


class ReservationLent(Quota):
    """Reserved room is lent when it is idle, like guaranteed room."""

    def footprint(self, queue: Queue | None, pods: list[Pod]) -> Amounts:
        return total(self.inside(queue, pods))


class ReservationIgnoresForeignPods(Quota):
    """Reservations are taken out of all nodes' room, including what other schedulers use."""

    def cluster_limit(self) -> Amounts:
        supply = sum((node.allocatable for node in self.cache.nodes.values()), Counter[str]())
        return Counter({name: supply[name] for name in super().cluster_limit()})


class ClosedQueueAdmits(Quota):
    """Gangs start in a closed queue."""

    def is_closed(self, queue: Queue, gang: Gang) -> bool:
        return False


class ClosedParentAdmits(Quota):
    """Closing a queue leaves the queues below it open."""

    def is_closed(self, queue: Queue, gang: Gang) -> bool:
        return queue.closed and queue.name == gang.queue


class QueueNamespacesIgnored(Quota):
    """A queue admits gangs from any namespace."""

    def welcomes(self, queue: Queue, gang: Gang) -> bool:
        return True


class MissingQueueMeansDefault(Quota):
    """A gang whose queue does not exist runs in the default queue."""

    def lineage(self, name: str | None) -> list[Queue]:
        return super().lineage(name) or [DEFAULT]


class ParentQueueRunsGangs(Quota):
    """Gangs start in a queue that has children."""

    def is_leaf(self, name: str) -> bool:
        return True
