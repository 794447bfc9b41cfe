"""Holding BLAS to one thread while ours are at work above it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Holders:
    """BLAS has one setting for the whole process: the first in lowers it, the last out restores."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.count = 0
        self.settings: list[int] = []

    def after_fork(self) -> None:
        self.lock = threading.Lock()


_holders = _Holders()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_holders.after_fork)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _holders.lock:
        if _holders.count == 0:
            _holders.settings = [library.num_threads for library in _libraries()]
            for library in _libraries():
                library.set_num_threads(1)
        _holders.count += 1
    try:
        yield
    finally:
        with _holders.lock:
            _holders.count -= 1
            if _holders.count == 0:
                for library, setting in zip(_libraries(), _holders.settings, strict=True):
                    library.set_num_threads(setting)
