#!/usr/bin/env python3
"""A gang scheduler that speaks the pipe protocol of docs/protocol.md.

    quiesce conform --exec 'python3 examples/python/scheduler.py'

This file is the pipe, and cycle.py is where decisions begin. README.md maps the rest.
"""

import argparse
import json
import sys

from cycle import Cycle, either
from snapshots import Snapshots

FEATURES = [
    "gangs",
    "roles",
    "queues",
    "queue-trees",
    "reservations",
    "preemption",
    "reclaim",
    "budgets",
    "selectors",
    "topology",
    "lifecycle",
]
PROMISES = ["gang-whole", "no-lost-wakeup", "starts-by-priority", "lowest-victims"]


def serve(name: str, variant: type = object, offers_snapshots: bool = True) -> None:
    cycle, snapshots = Cycle(), Snapshots()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        reply = {"id": request["id"]}
        match request["type"]:
            case "hello":
                reply |= {"version": 1, "name": name, "features": FEATURES, "promises": PROMISES}
                if offers_snapshots:
                    reply["requests"] = ["state", "restore"]
            case "start":
                cycle = either(Cycle, variant)(variant)
            case "step":
                reply["actions"] = cycle.step(request["events"])
            case "audit":
                reply["ledger"] = cycle.cache.ledger()
            case "state":
                reply["state"] = snapshots.save(cycle)
            case "restore":
                cycle = snapshots.restore(request["state"])
        print(json.dumps(reply), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="An example scheduler for `quiesce conform`.")
    parser.add_argument("--bug", metavar="NAME", help="switch on one seeded bug")
    parser.add_argument("--list-bugs", action="store_true", help="list the seeded bugs")
    parser.add_argument("--no-snapshots", action="store_true", help="offer no optional request")
    arguments = parser.parse_args()
    if arguments.bug is None and not arguments.list_bugs:
        return serve("first-fit", object, not arguments.no_snapshots)

    from bugs import BUGS

    if arguments.list_bugs:
        for name, bug in BUGS.items():
            print(f"{name:36}{bug.__doc__}")
    elif arguments.bug in BUGS:
        serve(arguments.bug, BUGS[arguments.bug], not arguments.no_snapshots)
    else:
        parser.error(f"no bug is called {arguments.bug!r}; --list-bugs lists them")


if __name__ == "__main__":
    main()
