"""Evicting what is left of a gang that stays below its minimum."""

from budgets import Budgets
from gangs import Gang, Gangs
from objects import Json
from writes import Writes


class Release:
    def __init__(self, gangs: Gangs, budgets: Budgets, writes: Writes) -> None:
        self.gangs, self.budgets, self.writes = gangs, budgets, writes
        self.is_due: dict[str, bool] = {}  # For each partial gang, whether its grace is over.

    def handle(self, event: Json) -> None:
        match event:
            case {"type": "fired", "timer": {"type": "grace", "of": gang}} if gang in self.is_due:
                self.is_due[gang] = True

    def review(self, gangs: list[Gang]) -> None:
        partial = {gang.name: gang for gang in gangs if self.is_partial(gang)}
        for name in sorted(self.is_due.keys() - partial.keys()):
            del self.is_due[name]
            self.writes.cancel_timer("grace", name)
        for name, gang in partial.items():
            if name not in self.is_due:
                self.begin_grace(gang)
            elif self.is_due[name]:
                self.release(gang)

    def is_partial(self, gang: Gang) -> bool:
        bound = self.gangs.bound(gang)
        return bool(bound) and self.gangs.shortfall(gang, bound + self.gangs.claimants(gang)) > 0

    def begin_grace(self, gang: Gang) -> None:
        self.is_due[gang.name] = False
        self.writes.set_timer("grace", gang.name)

    def release(self, gang: Gang) -> None:
        if self.budgets.allow(pods := self.gangs.bound(gang)):
            self.writes.evict(pods)
