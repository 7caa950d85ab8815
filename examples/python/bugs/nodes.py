"""Bugs in finding nodes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from objects import Amounts, Node, Places, Pod, selects
from placement import Load, Placement


class TerminatingPodsFreeRoom(Placement):
    """A terminating pod's room counts as free."""

    def takes_room(self, pod: Pod) -> bool:
        return not pod.terminating


class StuckPodsFreeRoom(Placement):
    """A pod's room counts as free once its grace period is over."""

    def takes_room(self, pod: Pod) -> bool:
        return not pod.stuck


class BindsInFlightTakeNoRoom(Placement):
    """A pod takes room only once the watch shows it bound."""

    def takes_room(self, pod: Pod) -> bool:
        return not pod.notes.assumed


class ForeignPodsTakeNoRoom(Placement):
    """Only this scheduler's own pods are counted on a node."""

    def takes_room(self, pod: Pod) -> bool:
        return bool(pod.gang)


class ExtendedResourcesIgnored(Placement):
    """Only CPU and memory are checked on a node."""

    def has_room(self, node: Node, pod: Pod, taken: Amounts) -> bool:
        known = Counter({name: pod.requests[name] for name in ("cpu", "memory")})
        return super().has_room(node, replace(pod, requests=+known), taken)


class AbsentResourceUnlimited(Placement):
    """Only the resources that a node lists are checked, so a GPU pod fits a node with none."""

    def has_room(self, node: Node, pod: Pod, taken: Amounts) -> bool:
        listed = Counter({name: pod.requests[name] for name in node.allocatable})
        return super().has_room(node, replace(pod, requests=+listed), taken)


class FractionsTruncated(Placement):
    """What is taken on a node is rounded down to whole units."""

    def has_room(self, node: Node, pod: Pod, taken: Amounts) -> bool:
        whole = Counter({name: n - n % 1000 for name, n in taken.items()})
        return super().has_room(node, pod, whole)


class MembersPlacedIndependently(Placement):
    """Each member is checked against the same snapshot, without the members before it."""

    def takes(self, node: Node, pod: Pod, places: Places, load: Load) -> bool:
        return super().takes(node, pod, {}, load)


class NoBacktracking(Placement):
    """Each member takes the first node that fits, and the gang waits if that strands a later one."""

    def extend(
        self, places: Places, pods: list[Pod], load: Load, demands: tuple[str, ...]
    ) -> Iterator[Places]:
        return islice(super().extend(places, pods, load, demands), len(pods) - len(places) + 1)


class CordonIgnored(Placement):
    """Pods are bound to cordoned nodes."""

    def suits(self, node: Node, pod: Pod) -> bool:
        return selects(pod.node_selector, node.labels)


class SelectorIgnored(Placement):
    """Node selectors are ignored."""

    def suits(self, node: Node, pod: Pod) -> bool:
        return not node.cordoned


class FirstMembersSelectorForAll(Placement):
    """Nodes are filtered once for a gang, by the selector of its first member."""

    def takes(self, node: Node, pod: Pod, places: Places, load: Load) -> bool:
        like_first = replace(pod, node_selector=next(iter(places), pod).node_selector)
        return super().takes(node, like_first, places, load)


class ReplacementLeavesDomain(Placement):
    """A topology domain is chosen afresh for late members, whatever the rest of the gang has."""

    def settled(self, pods: list[Pod]) -> Places:
        return {}


class RequiredDomainOnlyPreferred(Placement):
    """A gang that fits no domain is spread over several, although it requires one."""

    def find(self, pods: list[Pod], load: Load) -> Places | None:
        anywhere = (it for it in self.extend({}, pods, load, ()) if len(it) == len(pods))
        return super().find(pods, load) or next(anywhere, None)


class UnlabelledNodesFormDomain(Placement):
    """The nodes that lack a topology label count as one domain."""

    def domain(self, name: str, label: str) -> str | None:
        return super().domain(name, label) or ""
