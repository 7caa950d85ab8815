"""Naming the scheduler's states and going back to them, which speeds up `quiesce check --exec`."""

import hashlib
import pickle

from cycle import Cycle


class Snapshots:
    def __init__(self) -> None:
        self.saved: dict[str, bytes] = {}

    def save(self, cycle: Cycle) -> str:
        parts = list(vars(cycle).values())
        own = [[it for it in vars(part).values() if it not in parts] for part in parts]
        name = hashlib.blake2b(canonical(own).encode(), digest_size=16).hexdigest()
        if name not in self.saved:
            self.saved[name] = pickle.dumps(cycle)
        return name

    def restore(self, name: str) -> Cycle:
        cycle: Cycle = pickle.loads(self.saved[name])
        return cycle


def canonical(value: object) -> str:
    """The same text for equal values, in whatever order their dicts and sets were filled."""
    match value:
        case None | int() | str():
            return repr(value)
        case dict():
            return f"[{','.join(sorted(map(canonical, value.items())))}]"
        case set():
            return f"[{','.join(sorted(map(canonical, value)))}]"
        case list() | tuple():
            return f"[{','.join(map(canonical, value))}]"
    return canonical(vars(value))
