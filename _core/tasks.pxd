# Numbered tasks that any number of threads claim, one at a time, without the GIL.

from cpython.exc cimport PyErr_CheckSignals

cdef extern from * nogil:
    int __ATOMIC_RELAXED
    Py_ssize_t __atomic_fetch_add(Py_ssize_t*, Py_ssize_t, int)
    Py_ssize_t __atomic_load_n(Py_ssize_t*, int)


cdef struct Tasks:
    Py_ssize_t count
    Py_ssize_t claimed
    Py_ssize_t cancelled


cdef inline bint is_cancelled(Tasks* tasks) noexcept nogil:
    return __atomic_load_n(&tasks.cancelled, __ATOMIC_RELAXED) != 0


cdef inline void cancel(Tasks* tasks) noexcept nogil:
    __atomic_fetch_add(&tasks.cancelled, 1, __ATOMIC_RELAXED)


cdef inline bint claim(Tasks* tasks, Py_ssize_t* task) noexcept nogil:
    task[0] = __atomic_fetch_add(&tasks.claimed, 1, __ATOMIC_RELAXED)
    return task[0] < tasks.count and not is_cancelled(tasks)


cdef inline int check_signals() except -1 with gil:
    return PyErr_CheckSignals()
