# Scaling a table to several margins in turn, while each slab of its first axis is in the cache.


@cython.final
cdef class Sweep:
    """All the margins but the last keep the first axis. Each task has its own sums for the last."""

    cdef Py_ssize_t count, length, slabs_at_once
    cdef void* passes[MOST_FACTORS]
    cdef real* factors[MOST_FACTORS]
    cdef const real* targets[MOST_FACTORS]
    cdef Py_ssize_t[MOST_FACTORS] widths  # of a margin, for one slab
    cdef real[:, ::1] shares
    cdef Tasks tasks
    cdef list sums, kept

    def __init__(self, ndarray table, list factors, list targets):
        self.count, self.length = len(targets), len(table)
        self.slabs_at_once = 1 + 2000 * self.length // table.size
        self.sums, self.kept = [np.zeros(target.shape) for target in targets], []
        cdef Contraction each
        for k in range(self.count):
            each = Contraction(self.sums[k], table, factors[:k] + factors[k + 1:])
            each.shared = 0
            self.kept.append(each)
            self.passes[k], self.widths[k] = <void*>each, targets[k].size // self.length
            self.factors[k] = <real*>PyArray_DATA(factors[k])
            self.targets[k] = <real*>PyArray_DATA(targets[k])
        tasks = 1 << min(table.size >> 18, self.length // 8, 15).bit_length()
        self.tasks = Tasks(tasks, 2, 0, 0)
        self.shares = np.zeros((tasks, targets[self.count - 1].size))

    def run(self):
        cdef Claim mine = Claim(0, 0)
        cdef Py_ssize_t start, stop
        with nogil:
            while claim(&self.tasks, &mine):
                start = self.length * mine.task // self.tasks.count
                stop = self.length * (mine.task + 1) // self.tasks.count
                while start < stop:
                    self.scale(start, min(start + self.slabs_at_once, stop), mine.task)
                    start += self.slabs_at_once

    cdef void scale(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t i, k, last = self.count - 1
        cdef const real* targets
        cdef real* sums
        cdef real* factors
        for k in range(self.count):
            sums = (<Contraction>self.passes[k]).data[0] if k < last else &self.shares[task, 0]
            (<Contraction>self.passes[k]).take_slabs(sums, start, stop, self.length)
            targets, factors = self.targets[k], self.factors[k]
            for i in range(start * self.widths[k], stop * self.widths[k] if k < last else 0):
                factors[i] = targets[i] / sums[i] if targets[i] > 0 else 0


def scale_in_turn(table, list factors, list targets):
    """For each target, the sums of the table times all the other factors.

    Each factor but the last target's is replaced, in its turn, by its target over its sums.
    """
    arrays = [np.ascontiguousarray(array, REAL) for array in (table, *factors)]
    targets = [np.ascontiguousarray(target, REAL) for target in targets]
    require_broadcast(arrays)
    require_shapes(0 < len(targets) <= len(factors) and len(table) > 1 and arrays[0].size)
    for k, target in enumerate(targets):
        require_shapes(target.shape == arrays[1 + k].shape)
        require_shapes(len(target) == len(table) or k == len(targets) - 1)
    cdef Sweep sweep = Sweep(arrays[0], arrays[1:], targets)
    run_on_threads(sweep.run, min(sweep.tasks.count, thread_count()))
    np.sum(sweep.shares, axis=0, out=sweep.sums[sweep.count - 1].reshape(-1))
    return sweep.sums
