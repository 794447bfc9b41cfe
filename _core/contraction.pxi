# Sums over axes of a table times some factors that broadcast against it, in one pass.
# Threads share out an axis that is kept, so each sum is made in one order by one thread.

cdef enum:
    MOST_FACTORS = 64
    PIECE = 512  # entries of a run whose product is formed at a time


cdef inline real dot_product(const real* x, const real* y, Py_ssize_t n) noexcept nogil:
    cdef real[2 * VECTOR] lanes
    cdef Py_ssize_t i, done = 0
    cdef real total = 0
    if n >= 2 * VECTOR:
        fill(lanes, 2 * VECTOR, 0)
        while done + 2 * VECTOR <= n:
            for i in range(2 * VECTOR):
                lanes[i] += x[done + i] * y[done + i]
            done += 2 * VECTOR
        for i in range(VECTOR):
            lanes[i] += lanes[VECTOR + i]
        for i in range(VECTOR // 2):
            lanes[i] += lanes[VECTOR // 2 + i]
        total = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])
    for i in range(done, n):
        total += x[i] * y[i]
    return total


@cython.final
cdef class Contraction:
    # Arrays are numbered: the result, the table, the factors that vary along a run, the others.
    cdef int ndim, count, varying, shared
    cdef Py_ssize_t[MAX_DIMS] shape  # with like neighbours merged; the last axis is a run
    cdef Py_ssize_t[MOST_FACTORS + 2][MAX_DIMS] strides
    cdef real* data[MOST_FACTORS + 2]
    cdef bint adds
    cdef Tasks tasks
    cdef list arrays

    def __init__(self, ndarray result, ndarray table, list factors):
        shape = np.shape(table)
        long_axes = [axis for axis, length in enumerate(shape) if length > 1] or [len(shape) - 1]
        factors.sort(key=lambda factor: np.shape(factor)[long_axes[len(long_axes) - 1]] == 1)
        self.arrays = [result, table, *factors]
        self.count, self.adds = len(self.arrays), result.size < table.size
        cdef int i, axis
        last = None
        for axis in long_axes:
            kinds = [np.shape(array)[axis] == shape[axis] for array in self.arrays]
            if kinds != last:
                self.shape[self.ndim], last = 1, kinds
                self.ndim += 1
            self.shape[self.ndim - 1] *= shape[axis]
            for i in range(self.count):
                stride = PyArray_STRIDE(self.arrays[i], axis) // sizeof(real)
                self.strides[i][self.ndim - 1] = stride * kinds[i]
        self.varying = 1 + sum(last[1:])
        for i in range(self.count):
            self.data[i] = <real*>PyArray_DATA(self.arrays[i])
        while self.shared < self.ndim - 1 and self.strides[0][self.shared] == 0:
            self.shared += 1

    cdef int compute(self, Py_ssize_t size) except -1:
        threads = max(min(size >> 17, self.shape[self.shared], thread_count()), 1)
        self.tasks = Tasks(threads if self.strides[0][self.shared] else 1, 64, 0, 0)
        run_on_threads(self.run, self.tasks.count)
        return 0

    def run(self):
        cdef Claim mine = Claim(0, 0)
        cdef Py_ssize_t start, stop, length = self.shape[self.shared], parts = self.tasks.count
        with nogil:
            while claim(&self.tasks, &mine):
                start, stop = length * mine.task // parts, length * (mine.task + 1) // parts
                self.walk(0, self.data, start, stop)

    cdef void walk(self, int axis, real** at, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """`start` and `stop` are on the shared axis."""
        cdef real* here[MOST_FACTORS + 2]
        cdef Py_ssize_t first = start if axis == self.shared else 0
        cdef Py_ssize_t length = (stop if axis == self.shared else self.shape[axis]) - first
        cdef int i
        for i in range(self.count):
            here[i] = at[i] + first * self.strides[i][axis]
        if axis == self.ndim - 1:
            self.take_run(here, length)
            return
        for _ in range(length):
            if axis == self.ndim - 2 and self.shared <= axis:
                self.take_run(here, self.shape[axis + 1])
            else:
                self.walk(axis + 1, here, start, stop)
            for i in range(self.count):
                here[i] += self.strides[i][axis]

    cdef inline void take_run(self, real** at, Py_ssize_t length) noexcept nogil:
        cdef real[PIECE] product
        cdef real scale = 1
        cdef const real* x
        cdef const real* y
        cdef real* out
        cdef Py_ssize_t i, n, done = 0
        cdef int k
        for k in range(self.varying, self.count):
            scale *= at[k][0]
        while done < length:
            n = length - done if self.varying <= 3 else min(length - done, PIECE)
            x, y, out = at[1] + done, at[self.varying - 1] + done, at[0] + done
            for k in range(2, self.varying - 1):
                for i in range(n):
                    product[i] = x[i] * at[k][done + i]
                x = product
            if self.strides[0][self.ndim - 1] == 0:
                at[0][0] += scale * (row_sum(x, n) if self.varying == 2 else dot_product(x, y, n))
            elif self.varying == 2:
                for i in range(n):
                    out[i] = scale * x[i] + (out[i] if self.adds else 0)
            else:
                for i in range(n):
                    out[i] = scale * (x[i] * y[i]) + (out[i] if self.adds else 0)
            done += n


def sum_products(table, factors, tuple axes, bint overwrite=False):
    """Sum table * factors[0] * ... over the axes, which are kept with a length of 1.

    With no axes, the result may overwrite the table.
    """
    arrays = [np.ascontiguousarray(array, REAL) for array in (table, *factors)]
    shape = arrays[0].shape
    if len(factors) > MOST_FACTORS or any([array.ndim != len(shape) for array in arrays]):
        raise ValueError("There may be 64 factors, each with all the table's axes.")
    if np.broadcast_shapes(*[array.shape for array in arrays]) != shape:
        raise ValueError("The factors must broadcast to the table's shape.")
    kept = [1 if axis in axes else length for axis, length in enumerate(shape)]
    result = np.zeros(kept, REAL) if axes else arrays[0] if overwrite else np.empty(kept, REAL)
    if arrays[0].size:
        Contraction(result, arrays[0], arrays[1:]).compute(arrays[0].size)
    return result
