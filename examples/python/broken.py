#!/usr/bin/env python3
"""The example scheduler with a classic bug, to show what a failure looks like.

quiesce conform --exec 'python3 examples/python/broken.py'
"""

from objects import Pod
from placement import Placement
from scheduler import serve


class Hasty(Placement):
    def takes_room(self, pod: Pod) -> bool:
        # Wrong: a terminating pod keeps its room until it is gone.
        return not pod.terminating


if __name__ == "__main__":
    serve("hasty", Hasty)
