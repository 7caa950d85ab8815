"""Bugs in keeping the cache."""

from cache import Cache
from objects import Json, Places, Pod


class CacheKeyedByName(Cache):
    """The cache is keyed by name, so a pod is taken for its namesake."""

    def key(self, pod: Json) -> str:
        return str(pod["name"])


class RelistKeepsDeletedPods(Cache):
    """A list of pods only adds and updates, so a deletion during a broken watch is missed."""

    def replace(self, kind: str, bodies: list[Json]) -> None:
        before = dict(self.pods)
        super().replace(kind, bodies)
        self.pods = before | self.pods


class RelistKeepsDeletedNodes(Cache):
    """A list of nodes only adds and updates, so a node lost during a broken watch stays."""

    def replace(self, kind: str, bodies: list[Json]) -> None:
        before = dict(self.nodes)
        super().replace(kind, bodies)
        self.nodes = before | self.nodes


class RelistForgetsBinds(Cache):
    """A list of pods rebuilds the cache, and the binds in flight are forgotten."""

    def replace(self, kind: str, bodies: list[Json]) -> None:
        for pod in self.pods.values() if kind == "pod" else ():
            pod.notes.assumed = None
        super().replace(kind, bodies)


class DecidesBeforeSync(Cache):
    """Scheduling begins once nodes and pods are listed, without waiting for the other kinds."""

    def is_synced(self) -> bool:
        return self.listed >= {"node", "pod"}


class GoneAnswerIgnored(Cache):
    """A write that is answered "not found" leaves its pod in the cache."""

    def bury(self, key: str) -> None:
        pass


class LateWatchRevivesPod(Cache):
    """A pod that an answer reported gone comes back with the next late event about it."""

    def bury(self, key: str) -> None:
        self.drop_pod(key)


class DeletedNodeKept(Cache):
    """Nothing handles the deletion of a node."""

    def drop(self, kind: str, name: str) -> None:
        if kind != "node":
            super().drop(kind, name)


class DeletedQueueKept(Cache):
    """Nothing handles the deletion of a queue."""

    def drop(self, kind: str, name: str) -> None:
        if kind != "queue":
            super().drop(kind, name)


class NodeDeletionDropsPods(Cache):
    """A node's pods leave the cache with the node, although they still exist."""

    def drop(self, kind: str, name: str) -> None:
        super().drop(kind, name)
        if kind == "node":
            self.pods = {key: pod for key, pod in self.pods.items() if pod.node != name}


class NodeUpdateIgnored(Cache):
    """A node is read only when it is added, so a later cordon is missed."""

    def put(self, kind: str, body: Json) -> None:
        if kind != "node" or body["name"] not in self.nodes:
            super().put(kind, body)


class QueueUpdateIgnored(Cache):
    """A queue is read only when it is added, so a changed limit is missed."""

    def put(self, kind: str, body: Json) -> None:
        if kind != "queue" or body["name"] not in self.queues:
            super().put(kind, body)


class GroupUpdateIgnored(Cache):
    """A group is read only when it is added, so a changed minimum is missed."""

    def put(self, kind: str, body: Json) -> None:
        known = self.groups.get(body["name"])
        if kind != "group" or not known or known.uid != body["uid"]:
            super().put(kind, body)


class BudgetUpdateIgnored(Cache):
    """A disruption budget is read only when it is added, so it never runs out."""

    def put(self, kind: str, body: Json) -> None:
        if kind != "budget" or body["name"] not in self.budgets:
            super().put(kind, body)


class FailedPodsKeepRoom(Cache):
    """A pod that has failed is charged until it is deleted."""

    def now(self) -> Places:
        failed = (pod for pod in self.pods.values() if pod.phase == "failed")
        return super().now() | {pod: pod.node for pod in failed if pod.node}


class MissingGroupMeansNoGang(Cache):
    """Pods that are seen before their group are scheduled as plain pods in the default queue."""

    def queue_of(self, pod: Pod) -> str | None:
        return super().queue_of(pod) or ("default" if pod.gang else None)


class SiblingsNotAdopted(Cache):
    """A pod starts alone although its owner's other pods have been put into a group."""

    def adopt(self) -> None:
        pass
