"""`functools.cached_property` without its lock.

Before Python 3.12, all objects of a class share that lock. Threads then take turns, and a process
that is forked while one of them holds it hangs.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
