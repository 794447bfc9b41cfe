"""A small pool of helper threads that survives ``fork``, and the limit on their number."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import Self

from infogeo._checks import count

_limits: list[threads] = []


class threads:
    """Use at most `n` threads, in a ``with`` block or else from now on.

    The limit holds for the whole process and overrides ``OMP_NUM_THREADS``. There are never
    more threads than processors that the process may run on.

    Examples
    --------
    >>> with ig.threads(1):
    ...     ig.total_variation([1, 0], [0, 1])
    np.float64(1.0)
    """

    def __init__(self, n: int) -> None:
        self.n = count(n, "n")
        _limits.append(self)

    def __enter__(self) -> Self:
        if self not in _limits:
            _limits.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        if self in _limits:
            _limits.remove(self)


def thread_count() -> int:
    """How many threads the next large call will use."""
    processors = os.process_cpu_count() or 1
    for limit in _limits[-1:]:
        return min(limit.n, processors)
    # OpenMP allows a list, one number for each level of nesting.
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(requested) or processors, processors) if requested.isdecimal() else processors


class _Request:
    """A call for help, which the caller withdraws if no helper has taken it up in time."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.work = [work]
        self.busy = threading.Lock()
        self.error: BaseException | None = None

    def serve(self) -> None:
        if self.busy.acquire(blocking=False):
            try:
                for work in self.work[:]:
                    work()
            except BaseException as error:
                self.error = error
            finally:
                self.busy.release()

    def close(self, wait: bool) -> None:
        self.busy.acquire(wait)
        self.work.clear()  # a request left in the queue must not keep arrays alive


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.requests: SimpleQueue[_Request] = SimpleQueue()
        self.size = 0

    def ask(self, work: Callable[[], None], helpers: int) -> list[_Request]:
        while self.size < helpers:
            try:
                threading.Thread(target=self.serve, name="infogeo", daemon=True).start()
            except RuntimeError:  # out of threads, or shutting down: the caller can do it all
                helpers = self.size
            else:
                self.size += 1
        requests = [_Request(work) for _ in range(helpers)]
        for request in requests:
            self.requests.put(request)
        return requests

    def serve(self) -> None:
        while True:
            self.requests.get().serve()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)

_local = threading.local()


def run_on_threads(work: Callable[[], None], most: int) -> None:
    """Call `work` here and on up to `most` - 1 helpers. Any one call must be able to do it all.

    Work that is already shared out is not shared again.
    """
    if most < 2 or getattr(_local, "sharing", False):
        return work()

    def share() -> None:
        _local.sharing = True
        try:
            work()
        finally:
            _local.sharing = False

    requests = _pool.ask(share, most - 1)
    wait = True
    try:
        share()
    except KeyboardInterrupt:
        wait = False  # a helper may be in a long step, which it can finish unheeded
        raise
    finally:
        for request in requests:
            request.close(wait)
    for request in requests:
        if request.error is not None:
            raise request.error
    return None


def run_steps(tasks: Iterable[Iterator[None]]) -> None:
    """Run generators to the end, on threads. After an error the rest stop at their next step."""
    pending = list(tasks)[::-1]
    failed = threading.Event()

    def work() -> None:
        try:
            while not failed.is_set():
                try:
                    task = pending.pop()
                except IndexError:
                    return
                for _ in task:
                    if failed.is_set():
                        return
        except BaseException:
            failed.set()
            raise

    run_on_threads(work, min(len(pending), thread_count()))
