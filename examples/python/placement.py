"""Finding nodes for pods: first fit, with backtracking."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from cache import Cache
from objects import Amounts, Node, Places, Pod, selects

Load = dict[str, Amounts]
"""What is taken on each node."""

MOST_TRIES = 5000


class Placement:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache

    def load(self, pods: list[Pod], *moments: Places) -> Load:
        """The most that these pods would find taken at any of the moments."""
        most: Load = defaultdict(Counter)
        for tenants in moments:
            load: Load = defaultdict(Counter)
            for pod, node in (tenants | self.nominees(pods)).items():
                if self.takes_room(pod):
                    load[node].update(pod.requests)
            for node, taken in load.items():
                most[node] |= taken
        return most

    def takes_room(self, pod: Pod) -> bool:
        return bool(pod.requests)

    def nominees(self, pods: list[Pod]) -> Places:
        """Other schedulers' pods, to which these must leave the room that was made for them."""
        lowest = min(pod.priority for pod in pods)
        return {
            pod: pod.nominated
            for pod in self.cache.pods.values()
            if pod.nominated and not pod.gang and pod.pending and pod.priority >= lowest
        }

    def find(self, pods: list[Pod], load: Load) -> Places | None:
        """Places for all of the pods, in one preferred domain if that is possible."""
        prefers = any("preferred" in pod.topology for pod in pods)
        for demands in [("required", "preferred")] * prefers + [("required",)]:
            for places in islice(self.extend({}, pods, load, demands), MOST_TRIES):
                if len(places) == len(pods):
                    return places
        return None

    def extend(
        self, places: Places, pods: list[Pod], load: Load, demands: tuple[str, ...]
    ) -> Iterator[Places]:
        """These places, and then each way to add places for the next pods."""
        yield places
        if len(places) < len(pods):
            pod = pods[len(places)]
            for node in self.candidates(pod, places):
                if self.takes(node, pod, places, load) and all(
                    self.is_in_domain(node, pod, places, pods, demand) for demand in demands
                ):
                    yield from self.extend(places | {pod: node.name}, pods, load, demands)

    def candidates(self, pod: Pod, places: Places) -> list[Node]:
        """Pods that are alike take nodes in order, since swapping them would change nothing."""
        first = max((node for it, node in places.items() if are_alike(it, pod)), default="")
        return [node for name, node in sorted(self.cache.nodes.items()) if name >= first]

    def still_fit(self, places: Places, load: Load) -> bool:
        before: Places = {}
        for pod, name in places.items():
            node = self.cache.nodes.get(name)
            if not node or not self.takes(node, pod, before, load):
                return False
            if not self.is_in_domain(node, pod, before, list(places), "required"):
                return False
            before[pod] = name
        return True

    def takes(self, node: Node, pod: Pod, places: Places, load: Load) -> bool:
        if not self.suits(node, pod):
            return False
        taken = sum((it.requests for it, at in places.items() if at == node.name), load[node.name])
        return self.has_room(node, pod, taken)

    def suits(self, node: Node, pod: Pod) -> bool:
        return not node.cordoned and selects(pod.node_selector, node.labels)

    def has_room(self, node: Node, pod: Pod, taken: Amounts) -> bool:
        return all(taken[name] + n <= node.allocatable[name] for name, n in pod.requests.items())

    def is_in_domain(
        self, node: Node, pod: Pod, places: Places, pods: list[Pod], demand: str
    ) -> bool:
        label = pod.topology.get(demand)
        if label is None:
            return True
        domain = self.domain(node.name, label)
        peers = peers_of(pod, demand, places) or peers_of(pod, demand, self.settled(pods))
        return domain is not None and (
            not peers or any(self.domain(peer, label) == domain for peer in peers)
        )

    def domain(self, name: str, label: str) -> str | None:
        node = self.cache.nodes.get(name)
        return node.labels.get(label) if node else None

    def settled(self, pods: list[Pod]) -> Places:
        """Where the rest of their gang is."""
        later = self.cache.later(without=pods)
        return {pod: node for pod, node in later.items() if pod.gang == pods[0].gang and pod.stays}


def are_alike(a: Pod, b: Pod) -> bool:
    return (a.requests, a.node_selector, a.topology) == (b.requests, b.node_selector, b.topology)


def peers_of(pod: Pod, demand: str, places: Places) -> list[str]:
    """The nodes of the pods that it must, or would rather, share a domain with."""
    return [
        node
        for other, node in places.items()
        if all(other.topology.get(key) == pod.topology.get(key) for key in ("set", demand))
    ]
