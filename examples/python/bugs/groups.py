"""Bugs in what makes a gang and its minimum."""

from collections.abc import Iterator
from dataclasses import replace

from gangs import Gang, Gangs, Run
from objects import Pod


class RoleMinimumsIgnored(Gangs):
    """Any members make up the minimum, whatever their roles."""

    def declare(self, members: list[Pod], run: Run) -> Gang:
        return replace(super().declare(members, run), role_minimums={})


class OneOfEachRoleSuffices(Gangs):
    """A role's minimum is met by one member of that role."""

    def declare(self, members: list[Pod], run: Run) -> Gang:
        gang = super().declare(members, run)
        return replace(gang, role_minimums={it: min(n, 1) for it, n in gang.role_minimums.items()})


class LabelledMinimumIgnored(Gangs):
    """A gang without a group object has a minimum of one."""

    def declare(self, members: list[Pod], run: Run) -> Gang:
        gang = super().declare(members, run)
        return gang if gang.group else replace(gang, minimum=1)


class MinimumCappedByMembers(Gangs):
    """A gang starts once all of its pods that exist have room, although more are to come."""

    def declare(self, members: list[Pod], run: Run) -> Gang:
        gang = super().declare(members, run)
        return replace(gang, minimum=min(gang.minimum, len(members)))


class LeavingMembersCount(Gangs):
    """Terminating members count towards the minimum."""

    def shortfall(self, gang: Gang, pods: list[Pod]) -> int:
        leaving = [pod for pod in gang.members if pod.terminating and pod.host]
        return super().shortfall(gang, pods + leaving)


class FailedMembersCount(Gangs):
    """Members that have failed count towards the minimum, like those that have succeeded."""

    def shortfall(self, gang: Gang, pods: list[Pod]) -> int:
        failed = [pod for pod in gang.members if pod.phase == "failed"]
        return super().shortfall(gang, pods + failed)


class SucceededMembersDoNotCount(Gangs):
    """A gang that is finishing looks broken, and cannot start again (KAI-Scheduler#1968)."""

    def record_successes(self, run: Run, members: list[Pod]) -> None:
        pass


class SuccessesOutliveTheirRun(Gangs):
    """The successes of a gang's last run count towards the minimum of the next under its name."""

    def record_successes(self, run: Run, members: list[Pod]) -> None:
        retired = run.retired.copy()
        present = {pod.uid for pod in members if pod.succeeded}
        retired.update(shape for uid, shape in run.succeeded.items() if uid not in present)
        super().record_successes(run, members)
        run.retired = retired


class GatesIgnored(Gangs):
    """Pods with a scheduling gate are bound."""

    def waiting(self, gang: Gang) -> list[Pod]:
        return [pod for pod in gang.members if pod.pending]


class GatedMembersCount(Gangs):
    """Gated members are not bound, but count towards the minimum."""

    def shortfall(self, gang: Gang, pods: list[Pod]) -> int:
        gated = [pod for pod in gang.members if pod.gated and pod.pending]
        return super().shortfall(gang, pods + gated)


class TerminatingPodsScheduled(Gangs):
    """A pending pod that is being deleted is still bound."""

    def waiting(self, gang: Gang) -> list[Pod]:
        leaving = [it for it in gang.members if it.terminating and it.phase == "active"]
        return super().waiting(gang) + [pod for pod in leaving if not pod.host]


class OnceWholeAlwaysWhole(Gangs):
    """A gang that has run once starts pod by pod ever after, even from nothing."""

    def end_run(self, run: Run) -> None:
        pass

    def is_degraded(self, gang: Gang) -> bool:
        return gang.run.minimum > 0 and self.lacks(gang) > 0


class PartialStartCountsAsRunning(Gangs):
    """A gang with any member bound adds the others singly, although it has never run whole."""

    def is_degraded(self, gang: Gang) -> bool:
        return bool(self.bound(gang)) and self.lacks(gang) > 0


class GangsKeyedWithoutNamespace(Gangs):
    """Gangs of one name in different namespaces are taken for one."""

    def identity(self, pod: Pod) -> tuple[str, str]:
        name, uid = super().identity(pod)
        return name.rpartition("/")[2], uid if pod.membership["type"] == "solo" else ""


class OnlyFirstMembersTried(Gangs):
    """Only the first members are tried for the minimum, although others would fit."""

    def completions(self, gang: Gang, offered: list[Pod]) -> Iterator[list[Pod]]:
        return super().completions(gang, offered[: self.lacks(gang)])


class OldestGangFirst(Gangs):
    """Gangs start in order of age, whatever their priorities."""

    def assemble(self) -> list[Gang]:
        return sorted(super().assemble(), key=lambda gang: (gang.created, gang.name))
