#!/usr/bin/env python3
"""The example scheduler with a classic bug, to show what a failure looks like.

quiesce conform --exec 'python3 examples/python/broken.py'
"""

from scheduler import Json, Scheduler, serve


class Hasty(Scheduler):
    def node_of(self, pod: Json) -> str | None:
        # Wrong: a terminating pod keeps its room until it is gone.
        return None if pod.get("terminating") else super().node_of(pod)


if __name__ == "__main__":
    serve("hasty", Hasty)
