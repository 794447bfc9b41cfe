# Numbered tasks that any number of threads claim without the GIL.

from cpython.exc cimport PyErr_CheckSignals

cdef extern from * nogil:
    int __ATOMIC_RELAXED
    Py_ssize_t __atomic_fetch_add(Py_ssize_t*, Py_ssize_t, int)
    Py_ssize_t __atomic_load_n(Py_ssize_t*, int)


cdef struct Tasks:
    Py_ssize_t count
    Py_ssize_t shares  # a claim is this fraction of what is left
    Py_ssize_t claimed
    Py_ssize_t cancelled


cdef struct Claim:
    Py_ssize_t task
    Py_ssize_t stop


cdef inline bint is_cancelled(Tasks* tasks) noexcept nogil:
    return __atomic_load_n(&tasks.cancelled, __ATOMIC_RELAXED) != 0


cdef inline void cancel(Tasks* tasks) noexcept nogil:
    __atomic_fetch_add(&tasks.cancelled, 1, __ATOMIC_RELAXED)


cdef inline bint claim(Tasks* tasks, Claim* mine) noexcept nogil:
    """Move `mine.task` on to the next task, and say whether there is one. Start from (0, 0).

    Neighbouring tasks read and write neighbouring memory, so they are claimed in runs,
    which shorten towards the end for the threads to finish together.
    """
    cdef Py_ssize_t run
    mine.task += 1
    if mine.task >= mine.stop:
        run = (tasks.count - __atomic_load_n(&tasks.claimed, __ATOMIC_RELAXED)) // tasks.shares
        run = max(run, 1)
        mine.task = __atomic_fetch_add(&tasks.claimed, run, __ATOMIC_RELAXED)
        mine.stop = mine.task + run
    return mine.task < tasks.count and not is_cancelled(tasks)


cdef inline int check_signals() except -1 with gil:
    return PyErr_CheckSignals()
