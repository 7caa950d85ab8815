"""Which pods belong together, and which of them may start together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from cache import Cache
from objects import Group, Pod, Shape


@dataclass
class Run:
    """What is remembered of a gang."""

    minimum: int = 0  # Its minimum when it last ran whole, if it has and a member still runs.
    size: int = 0  # The most members that have run or succeeded at once since then.
    slots: Counter[Shape] = field(default_factory=Counter)  # The most members that it has had.
    succeeded: dict[str, Shape] = field(default_factory=dict)  # By UID.
    retired: Counter[Shape] = field(default_factory=Counter)  # Succeeded, and deleted since.

    @property
    def successes(self) -> list[str]:
        """The role of each."""
        return [role for role, _ in (*self.succeeded.values(), *self.retired.elements())]


@dataclass(eq=False)
class Gang:
    name: str
    group: Group | None
    queue: str
    priority: int
    created: int
    minimum: int
    role_minimums: dict[str, int]
    members: list[Pod]
    run: Run


class Gangs:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.runs: dict[tuple[str, str], Run] = {}

    def assemble(self) -> list[Gang]:
        """The gangs whose declaration is known, best first. Call it after each event."""
        members: dict[tuple[str, str], list[Pod]] = defaultdict(list)
        for pod in sorted(self.cache.pods.values(), key=self.member_order):
            if self.is_declared(pod):
                members[self.identity(pod)].append(pod)
        # A group that has gone takes its run with it.
        uids = {"", *(group.uid for group in self.cache.groups.values())}
        kept = {key: run for key, run in self.runs.items() if key in members or key[1] in uids}
        self.runs = {key: Run() for key in members} | kept
        for key, run in list(self.runs.items()):
            self.record_successes(run, members.get(key, []))
            if key not in members:
                self.end_run(run)
                if not run.retired:
                    del self.runs[key]
        gangs = [self.declare(pods, self.runs[key]) for key, pods in members.items()]
        for gang in gangs:
            self.record_run(gang)
        return sorted(gangs, key=lambda gang: (-gang.priority, gang.created, gang.name))

    def member_order(self, pod: Pod) -> tuple[int, int, int, str, str]:
        return -pod.precedence, -pod.priority, pod.created, pod.name, pod.uid

    def is_declared(self, pod: Pod) -> bool:
        return self.cache.queue_of(pod) is not None

    def identity(self, pod: Pod) -> tuple[str, str]:
        """A group that is created again is another gang, and so is each solo pod."""
        if group := self.cache.group_of(pod):
            return pod.gang, group.uid
        return pod.gang, pod.uid if pod.membership["type"] == "solo" else ""

    def declare(self, members: list[Pod], run: Run) -> Gang:
        first, group = members[0], self.cache.group_of(members[0])
        priority = group.priority if group else None
        declared = group.minimum if group else first.membership.get("min", 1)
        minimum = max(1, declared, *(pod.minimum for pod in members))
        roles = group.role_minimums if group else {}
        return Gang(
            name=first.gang,
            group=group,
            queue=self.cache.queue_of(first) or "default",
            priority=max(pod.priority for pod in members) if priority is None else priority,
            created=group.created if group else min(pod.created for pod in members),
            minimum=minimum,
            role_minimums=roles if sum(roles.values()) <= minimum else {},
            members=members,
            run=run,
        )

    def record_successes(self, run: Run, members: list[Pod]) -> None:
        """A success outlives its pod, until a new pod takes its slot or the gang has ended."""
        succeeded = {pod.uid: pod.shape for pod in members if pod.succeeded}
        filled = Counter(pod.shape for pod in members if pod.alive or pod.succeeded)
        run.slots |= filled
        run.retired.update(shape for uid, shape in run.succeeded.items() if uid not in succeeded)
        run.retired &= run.slots - filled
        run.succeeded = succeeded
        if filled + run.retired == run.slots and not any(pod.alive for pod in members):
            run.slots, run.retired = filled, Counter()

    def record_run(self, gang: Gang) -> None:
        """A gang that an earlier scheduler started is presumed to have run whole."""
        run, running = gang.run, [pod for pod in gang.members if pod.alive and pod.node]
        is_presumed = not run.minimum and any(pod.notes.inherited for pod in running)
        if not running:
            self.end_run(run)
        elif is_presumed or not self.shortfall(gang, running):
            run.minimum = gang.minimum
            run.size = max(run.size, gang.minimum, len(running) + len(run.successes))

    def end_run(self, run: Run) -> None:
        run.minimum = run.size = 0

    def bound(self, gang: Gang) -> list[Pod]:
        return [pod for pod in gang.members if pod.stays and pod.host]

    def claimants(self, gang: Gang) -> list[Pod]:
        return [pod for pod in gang.members if pod.notes.claimed]

    def waiting(self, gang: Gang) -> list[Pod]:
        return [pod for pod in gang.members if pod.pending and not pod.gated]

    def shortfall(self, gang: Gang, pods: list[Pod]) -> int:
        """How many more members these, with those that succeeded, need to make the minimum."""
        roles = [pod.role for pod in pods] + gang.run.successes
        of_roles = sum(max(0, n - roles.count(role)) for role, n in gang.role_minimums.items())
        return max(of_roles, gang.minimum - len(roles))

    def lacks(self, gang: Gang) -> int:
        return self.shortfall(gang, self.bound(gang))

    def is_degraded(self, gang: Gang) -> bool:
        """It has run whole and is below its minimum, and not just because that was raised."""
        run, bound = gang.run, self.bound(gang)
        has_lost = gang.minimum <= run.minimum or len(bound) + len(run.successes) < run.minimum
        return bool(bound) and has_lost and self.lacks(gang) > 0

    def has_lost_a_member(self, gang: Gang) -> bool:
        count = len(self.bound(gang))
        return 0 < count < gang.run.size - len(gang.run.successes) or self.is_degraded(gang)

    def completions(self, gang: Gang, offered: list[Pod]) -> Iterator[list[Pod]]:
        """Each way in which the fewest of these pods bring the gang to its minimum."""
        alike: dict[str, list[Pod]] = defaultdict(list)
        for pod in offered:
            alike[repr((pod.shape, pod.node_selector, pod.topology))].append(pod)
        bound = self.bound(gang)
        for pods in selections(list(alike.values()), self.lacks(gang)):
            if not self.shortfall(gang, bound + pods):
                yield pods

    def replacements(self, gang: Gang, offered: list[Pod]) -> Iterator[list[Pod]]:
        """Each of these pods that may start alone, to bring a degraded gang nearer its minimum."""
        for pod in offered if self.is_degraded(gang) else ():
            if self.shortfall(gang, [*self.bound(gang), pod]) < self.lacks(gang):
                yield [pod]

    def split(self, gang: Gang, pods: list[Pod]) -> tuple[list[Pod], list[Pod]]:
        """Those of these pods that make up the minimum, and the surplus, last member first."""
        minimum, surplus = list(pods), []
        for pod in reversed(pods):
            if not self.shortfall(gang, [other for other in minimum if other is not pod]):
                minimum.remove(pod)
                surplus.append(pod)
        return minimum, surplus


def selections(piles: list[list[Pod]], count: int) -> Iterator[list[Pod]]:
    """Each way to take `count` pods off the tops of the piles, most from the first pile first."""
    if count == 0:
        yield []
    elif sum(map(len, piles)) >= count:
        for taken in range(min(count, len(piles[0])), -1, -1):
            for rest in selections(piles[1:], count - taken):
                yield piles[0][:taken] + rest
