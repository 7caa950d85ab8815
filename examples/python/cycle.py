"""One scheduling cycle: claims first, then minimums by priority, then surplus, then releases.

Only the events and the scheduler's own unfinished writes are kept. The rest is recounted.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TypeVar

from budgets import Budgets
from cache import Cache
from gangs import Gang, Gangs
from objects import Json, Places, Pod
from placement import Placement
from quota import Quota
from release import Release
from victims import Victims
from writes import Writes

Part = TypeVar("Part")

MOST_COMPLETIONS = 64


def either(part: type[Part], variant: type) -> type[Part]:
    return variant if issubclass(variant, part) else part


class Cycle:
    def __init__(self, variant: type = object) -> None:
        """A `variant` that is a subclass of one of the parts takes that part's place."""
        self.cache = cache = either(Cache, variant)()
        self.gangs = either(Gangs, variant)(cache)
        self.quota = either(Quota, variant)(cache)
        self.placement = either(Placement, variant)(cache)
        self.budgets = either(Budgets, variant)(cache)
        self.writes = either(Writes, variant)(cache)
        self.victims = either(Victims, variant)(cache, self.gangs, self.quota, self.budgets)
        self.release = either(Release, variant)(self.gangs, self.budgets, self.writes)

    def step(self, events: list[Json]) -> list[Json]:
        gangs: list[Gang] = []
        for event in events:
            self.cache.handle(event)
            self.writes.handle(event)
            self.release.handle(event)
            gangs = self.gangs.assemble()
        if self.cache.is_synced() and any(self.wakes(event) for event in events):
            self.decide(gangs)
        return self.writes.take_actions()

    def wakes(self, event: Json) -> bool:
        """That a bind or an eviction has landed was assumed already."""
        return not (event.get("outcome") == "done" and event["write"]["type"] in ("bind", "evict"))

    def decide(self, gangs: list[Gang]) -> None:
        self.review_claims(gangs)
        # A start or a claim can free room for a gang ahead, so each goes back to the head.
        while any(self.start(gang) or self.claim(gang, gangs) for gang in self.line(gangs)):
            pass
        for gang in gangs:
            if not self.gangs.lacks(gang):
                self.grow(gang)
        self.release.review(gangs)

    def line(self, gangs: list[Gang]) -> list[Gang]:
        waiting = (gang for gang in gangs if self.gangs.waiting(gang))
        return [gang for gang in waiting if self.gangs.lacks(gang) and self.may_start(gang)]

    def may_start(self, gang: Gang) -> bool:
        """A queue that starts nothing new still lets a running gang replace what it loses."""
        return self.quota.is_open_to(gang) or self.gangs.has_lost_a_member(gang)

    def ready(self, gang: Gang) -> list[Pod]:
        waiting = self.gangs.waiting(gang)
        for pod in filter(self.writes.is_refused, waiting):
            self.writes.try_bind(pod)
        return [pod for pod in waiting if not self.writes.is_refused(pod)]

    def completions(self, gang: Gang) -> Iterator[list[Pod]]:
        return islice(self.gangs.completions(gang, self.ready(gang)), MOST_COMPLETIONS)

    def fit(self, gang: Gang, pods: list[Pod], *moments: Places) -> Places | None:
        """Places for the pods, if nodes and quota have room for them at each of the moments."""
        if not all(self.quota.allows(gang, pods, tenants) for tenants in moments):
            return None
        return self.placement.find(pods, self.placement.load(pods, *moments))

    def bind(self, gang: Gang, pods: list[Pod]) -> bool:
        """Binds the pods in room that is free, and that no other gang has claimed."""
        places = self.fit(gang, pods, self.cache.now(), self.cache.later(without=pods))
        if places:
            if others := [pod for pod in self.gangs.claimants(gang) if pod not in places]:
                self.writes.unclaim(others)
            self.writes.bind(places)
        return bool(places)

    def start(self, gang: Gang) -> bool:
        """Binds all that the minimum lacks or, failing that, one replacement."""
        offered = [] if self.gangs.claimants(gang) else self.ready(gang)
        choices = chain(self.completions(gang), self.gangs.replacements(gang, offered))
        return any(self.bind(gang, pods) for pods in choices)

    def grow(self, gang: Gang) -> None:
        for pod in self.ready(gang):
            if gang.group and not self.writes.is_confirmed(pod):
                self.writes.confirm(gang.group, self.gangs.waiting(gang))
            elif self.may_start(gang):
                self.bind(gang, [pod])

    def may_evict(self, gang: Gang, pods: list[Pod]) -> bool:
        return not self.gangs.claimants(gang) and not any(pod.never_evicts for pod in pods)

    def claim(self, gang: Gang, gangs: list[Gang]) -> bool:
        """Evicts for the gang's minimum, unless the pods that are leaving will make room for it."""
        pods = next(self.completions(gang), None)
        if not pods or not self.may_evict(gang, pods):
            return False

        def fit_without(victims: list[Pod]) -> Places | None:
            return self.fit(gang, pods, self.cache.later(without=victims))

        candidates = self.victims.candidates(gang, pods, gangs)
        if candidates and not fit_without([]):
            victims = self.victims.choose(candidates, lambda it: bool(fit_without(it)))
            if victims and (places := fit_without(victims)):
                self.writes.claim(places, victims)
                return True
        return False

    def review_claims(self, gangs: list[Gang]) -> None:
        for gang in gangs:
            places = {pod: node for pod in gang.members if (node := pod.notes.claimed)}
            if places and not self.is_of_use(gang, places):
                self.writes.unclaim(list(places))
            elif places and self.is_vacated(gang, places):
                self.writes.bind(places)

    def is_of_use(self, gang: Gang, places: Places) -> bool:
        """A claim waits even for a stuck victim. Turning to others could go on for ever."""
        pods = list(places)
        later = {pod: node for pod, node in self.cache.later(pods).items() if not pod.stuck}
        may_start = self.may_start(gang) and self.is_complete(gang, pods)
        return may_start and self.holds(gang, places, later)

    def is_complete(self, gang: Gang, pods: list[Pod]) -> bool:
        return not self.gangs.shortfall(gang, self.gangs.bound(gang) + pods)

    def is_vacated(self, gang: Gang, places: Places) -> bool:
        return self.holds(gang, places, self.cache.now())

    def holds(self, gang: Gang, places: Places, tenants: Places) -> bool:
        pods = list(places)
        load = self.placement.load(pods, tenants)
        return self.quota.allows(gang, pods, tenants) and self.placement.still_fit(places, load)
