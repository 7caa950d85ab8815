"""Seeded bugs, of the kinds that real schedulers have had. `scheduler.py --bug NAME` runs one.

Each is a subclass of one part of the scheduler. Its name is its class's, and its docstring says
what goes wrong.
"""

import re

from . import accounts, evictions, groups, nodes, queues, retries, turns

BUGS: dict[str, type] = {
    re.sub(r"(?<=.)(?=[A-Z])", "-", name).lower(): bug
    for module in (accounts, nodes, queues, groups, evictions, retries, turns)
    for name, bug in vars(module).items()
    if isinstance(bug, type) and bug.__module__ == module.__name__
}
