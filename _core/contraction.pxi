# Sums over axes of a table times some factors that broadcast against it, in one pass.
# Threads share out an axis that is kept, so each sum is made in one order by one thread.

from math import prod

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


def dot_rows(rows, vector):
    """rows @ vector, on one thread."""
    cdef ndarray x = np.ascontiguousarray(rows, REAL), y = np.ascontiguousarray(vector, REAL)
    require_shapes(x.ndim == 2 and y.ndim == 1 and x.shape[1] == y.shape[0])
    cdef ndarray result = np.empty(x.shape[0])
    cdef Py_ssize_t i, n = y.shape[0]
    for i in range(x.shape[0]):
        (<real*>result.data)[i] = dot_product(<real*>x.data + i * n, <real*>y.data, n)
    return result


@cython.final
cdef class Contraction:
    # Arrays are numbered: the result, the table, the factors that vary along a run, the others.
    cdef int ndim, count, varying, shared
    cdef Py_ssize_t[MAX_DIMS] shape  # with like neighbours merged; the last axis is a run
    cdef Py_ssize_t[MAX_DIMS][MOST_FACTORS + 2] strides
    cdef real* data[MOST_FACTORS + 2]
    cdef bint adds
    cdef Tasks tasks
    cdef list arrays

    def __init__(self, ndarray result, ndarray table, list factors):
        cdef int i, axis, run = table.ndim - 1
        cdef ndarray array
        while run and table.shape[run] == 1:
            run -= 1
        self.arrays, others = [result, table], []
        for array in factors:
            (self.arrays if array.shape[run] > 1 else others).append(array)
        self.varying = len(self.arrays)
        self.arrays += others
        self.count, self.adds = len(self.arrays), result.size < table.size
        last = None
        for axis in range(run + 1):
            if table.shape[axis] == 1 and axis < run:
                continue
            kinds = [array.shape[axis] == table.shape[axis] for array in self.arrays]
            if kinds != last:
                self.shape[self.ndim], last = 1, kinds
                self.ndim += 1
            self.shape[self.ndim - 1] *= table.shape[axis]
            for i, array in enumerate(self.arrays):
                self.strides[self.ndim - 1][i] = array.strides[axis] // sizeof(real) * kinds[i]
        for i in range(self.count):
            self.data[i] = <real*>PyArray_DATA(self.arrays[i])
        while self.shared < self.ndim - 1 and self.strides[self.shared][0] == 0:
            self.shared += 1

    cdef int compute(self, Py_ssize_t size) except -1:
        threads = min(size >> 17, self.shape[self.shared], thread_count()) if size >> 18 else 1
        self.tasks = Tasks(threads if self.strides[self.shared][0] else 1, 64, 0, 0)
        run_on_threads(self.run, self.tasks.count)
        return 0

    def run(self):
        cdef Claim mine = Claim(0, 0)
        cdef Py_ssize_t start, stop, length = self.shape[self.shared], parts = self.tasks.count
        with nogil:
            while claim(&self.tasks, &mine):
                start, stop = length * mine.task // parts, length * (mine.task + 1) // parts
                self.walk(0, self.data, start, stop)

    cdef void take_slabs(
        self, real* result, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t slabs
    ) noexcept nogil:
        """Some of the table's first axis, which must be the shared one."""
        cdef real* at[MOST_FACTORS + 2]
        memcpy(at, self.data, self.count * sizeof(real*))
        at[0] = result
        self.walk(0, at, start * (self.shape[0] // slabs), stop * (self.shape[0] // slabs))

    cdef void walk(self, int axis, real** at, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """`start` and `stop` are on the shared axis."""
        cdef real* here[MOST_FACTORS + 2]
        cdef Py_ssize_t first = start if axis == self.shared else 0
        cdef Py_ssize_t length = (stop if axis == self.shared else self.shape[axis]) - first
        cdef int i
        for i in range(self.count):
            here[i] = at[i] + first * self.strides[axis][i]
        if axis == self.ndim - 1:
            self.take_runs(here, self.strides[axis], 1, length)
        elif axis == self.ndim - 2 and self.shared <= axis:
            self.take_runs(here, self.strides[axis], length, self.shape[axis + 1])
        else:
            for _ in range(length):
                self.walk(axis + 1, here, start, stop)
                for i in range(self.count):
                    here[i] += self.strides[axis][i]

    cdef void take_runs(
        self, real** at, const Py_ssize_t* steps, Py_ssize_t runs, Py_ssize_t length
    ) noexcept nogil:
        cdef real[PIECE] product
        cdef real scale
        cdef const real* x
        cdef const real* y
        cdef real* out
        cdef Py_ssize_t i, n, run, done
        cdef int k, varying = self.varying
        cdef bint adds = self.adds, sums_along = self.strides[self.ndim - 1][0] == 0
        for run in range(runs):
            scale, done = 1, 0
            for k in range(varying, self.count):
                scale *= at[k][run * steps[k]]
            while done < length:
                n = length - done if varying <= 3 else min(length - done, PIECE)
                x = at[1] + run * steps[1] + done
                y = at[varying - 1] + run * steps[varying - 1] + done
                out = at[0] + run * steps[0] + (0 if sums_along else done)
                for k in range(2, varying - 1):
                    for i in range(n):
                        product[i] = x[i] * at[k][run * steps[k] + done + i]
                    x = product
                if sums_along:
                    out[0] += scale * (row_sum(x, n) if varying == 2 else dot_product(x, y, n))
                elif varying == 2:
                    for i in range(n):
                        out[i] = scale * x[i] + (out[i] if adds else 0)
                else:
                    for i in range(n):
                        out[i] = scale * (x[i] * y[i]) + (out[i] if adds else 0)
                done += n


cdef int require_broadcast(list arrays) except -1:
    cdef ndarray array, table = arrays[0]
    cdef int axis
    for array in arrays:
        if len(arrays) > MOST_FACTORS + 1 or array.ndim != table.ndim:
            raise ValueError("There may be 64 factors, each with all the table's axes.")
        for axis in range(table.ndim):
            if array.shape[axis] != 1 and array.shape[axis] != table.shape[axis]:
                raise ValueError("The factors must broadcast to the table's shape.")
    return 0


cdef int long_run_start(ndarray table) noexcept:
    """If the last axis is too short for vectors, the first of a few that would be long enough."""
    cdef int axis = table.ndim
    cdef Py_ssize_t length = 1
    while axis and length < 4 * VECTOR:
        axis -= 1
        length *= table.shape[axis]
    return axis if table.size >= 64 * length and table.shape[table.ndim - 1] < VECTOR else -1


def sum_products(table, factors, tuple axes, bint overwrite=False):
    """Sum table * factors[0] * ... over the axes, which are kept with a length of 1.

    With no axes, the result may overwrite the table.
    """
    arrays = [np.ascontiguousarray(array, REAL) for array in (table, *factors)]
    require_broadcast(arrays)
    table, factors, later = arrays[0], arrays[1:], ()
    shape = table.shape
    kept = [1 if axis in axes else length for axis, length in enumerate(shape)]
    # Short axes merge into one run if all that is small enough is spread over them.
    cdef int start = long_run_start(table) if table.size else -1
    small = prod(shape[:start]) // 8 if start > 0 else 0
    spread = [prod(x.shape[:start]) for x in factors if prod(x.shape[start:]) > 1] if small else []
    if small and max(spread, default=0) <= small:
        if axes and prod(kept[:start]) <= small:
            later = tuple([axis for axis in axes if axis >= start])
            kept[start:] = shape[start:]
        ones = np.ones(shape[start:])
        factors = [x * ones if prod(x.shape[start:]) > 1 else x for x in factors]
    result = np.zeros(kept, REAL) if axes else table if overwrite else np.empty(kept, REAL)
    if table.size:
        Contraction(result, table, factors).compute(table.size)
    return result.sum(later, keepdims=True) if later else result
