# The driver of work on many small rows: broadcasting, tiles and threads.
#
# A kernel sees a tile of n rows with the batch innermost, so that its loops vectorise across
# the rows whatever it does within one. Tiles depend on the shapes alone, never on the threads.

from infogeo._checks import Screened

cdef enum:
    MOST_OPERANDS = 5
    MOST_LANES = 512
    WIDE = 4 * VECTOR  # lanes that fill the pipelines
    TILE_ENTRIES = 4096
    AVERAGED_TILES = 16  # in a task, whose sums are its own and so gather little rounding
    # In rough nanoseconds:
    TASK_COST = 20_000
    THREAD_COST = 60_000
    TILE_COST = 1_000_000
    SIGNAL_COST = 50_000_000


cdef struct Tile:
    Py_ssize_t n     # entry j of row i is at [j * n + i]
    Py_ssize_t d, m  # the sizes that a signature calls so
    const real* x[MOST_OPERANDS]
    bint one_member  # every argument but the first is a single number
    real* out
    real* scratch
    const real* table
    Py_ssize_t table_size
    Tasks* tasks  # for a routine that may run long to see if it is cancelled

ctypedef int (*Routine)(Tile*) except -1 nogil


cdef enum Mode:
    EACH
    SUMMED
    AVERAGED


cdef inline int require_table(const Tile* tile, Py_ssize_t size) except -1 nogil:
    if tile.table_size != size:
        with gil:
            raise ValueError("The table has the wrong size.")
    return 0


cdef class Kernel:
    """A compiled function of rows, whose leading axes broadcast.

    The signature is as for NumPy's generalised ufuncs: "dd,d->" takes a matrix and a vector to
    a number. A digit is a fixed size. `scratch` is the shape of the room that one row needs, and
    `cost` the time that it takes, in nanoseconds, for each entry of its largest argument.

    An argument may be `Screened`. Each tile of it is then checked as it is read.
    """

    cdef Routine routine
    cdef list inputs
    cdef bytes output, scratch
    cdef double cost, table_cost
    cdef bint any_length  # whether a tile may have more than MOST_LANES rows
    cdef Py_ssize_t alone_from  # rows with this many entries go one at a time, as they lie

    def __call__(self, *arrays, table=None, bint overwrite=False):
        """With `overwrite`, a function of numbers may put its result in its last argument.

        That saves a large temporary, whose fresh pages can cost as much as the arithmetic.
        """
        return Job(self, arrays, self.inputs, EACH, table, overwrite).compute()

    def summed(self, *arrays):
        """For a function of numbers: its sum along the last axis."""
        return Job(self, arrays, [b"d"] * len(self.inputs), SUMMED).compute()

    def averaged(self, *arrays):
        """For a function of numbers: its sum along axis 0, weighted by one more argument.

        A weight of 0 hides any value.
        """
        return Job(self, arrays, self.inputs + [b""], AVERAGED).compute()


cdef Kernel kernel(
    Routine routine, str signature, double cost, str scratch="0", double table_cost=0,
    Py_ssize_t alone_from=1 << 15,
):
    cdef Kernel made = Kernel.__new__(Kernel)
    inputs, made.output = signature.encode().split(b"->")
    made.routine, made.inputs, made.scratch = routine, inputs.split(b","), scratch.encode()
    made.cost = cost
    made.table_cost, made.alone_from = table_cost, alone_from
    return made


cdef Kernel formula(Routine routine, int arguments, double cost, str output=""):
    cdef Kernel made = kernel(routine, "," * (arguments - 1) + "->" + output, cost)
    made.any_length = True
    return made


cdef int bind_sizes(Tile* plan, ndarray array, bytes letters) except -1:
    """Take d and m from an array's last axes. An axis of length 1 fits any size."""
    cdef Py_ssize_t back, length, ndim = PyArray_NDIM(array), count = len(letters)
    cdef Py_ssize_t* size
    for back in range(1, min(ndim, count) + 1):
        length = PyArray_DIM(array, ndim - back)
        size = &plan.m if (<const char*>letters)[count - back] == b"m" else &plan.d
        if size[0] == 1:
            size[0] = length
        elif length != 1 and length != size[0]:
            raise ValueError(f"Rows of {length} and of {size[0]} do not match.")
    return 0


cdef Py_ssize_t append_axes(Layout* layout, const Tile* plan, bytes letters) except -1:
    """Those of one row. It returns their entries."""
    cdef Py_ssize_t length
    cdef double size = 1
    cdef char letter
    if layout.ndim + len(letters) > MAX_DIMS:
        raise ValueError(f"The arguments have more than {<int>MAX_DIMS} axes.")
    for letter in letters:
        length = plan.d if letter == b"d" else plan.m if letter == b"m" else letter - ord("0")
        layout.shape[layout.ndim], layout.order[layout.ndim] = length, layout.ndim
        layout.ndim, size = layout.ndim + 1, size * length
    if size > 1e18:
        raise MemoryError
    return <Py_ssize_t>size


cdef bint is_one_row(ndarray array, int row_axes) noexcept:
    cdef int axis
    for axis in range(PyArray_NDIM(array) - row_axes):
        if PyArray_DIM(array, axis) != 1:
            return False
    return True


cdef bint can_hold(ndarray array, const Layout* layout) except -1:
    cdef int axis
    if PyArray_NDIM(array) != layout.ndim or array.dtype is not REAL or not array.flags.carray:
        return False
    for axis in range(layout.ndim):
        if PyArray_DIM(array, axis) != layout.shape[axis]:
            return False
    return True


@cython.final
cdef class Job:
    cdef Routine routine
    cdef Tile plan
    cdef Operand[MOST_OPERANDS] operands
    cdef Py_ssize_t[MOST_OPERANDS] sizes  # of a row of each
    cdef bint[MOST_OPERANDS] uniform      # the same row throughout
    cdef int count
    cdef Mode mode
    cdef bint[MOST_OPERANDS] screened
    cdef Limits[MOST_OPERANDS] limits
    cdef ndarray partial_sums  # of an average: a tile for each task
    cdef Py_ssize_t rows, width, out_size, scratch_size, largest, tiles_per_task
    cdef double tile_cost
    cdef Tasks tasks
    cdef ndarray result
    cdef list kept_alive

    def __init__(
        self, Kernel kernel, tuple given, list axes, Mode mode, table=None, bint overwrite=False
    ):
        cdef Layout layout
        cdef int[MOST_OPERANDS] row_axes
        cdef int i, batch_axes
        if len(given) != len(axes):
            raise TypeError(f"The kernel takes {len(axes)} arrays, not {len(given)}.")
        if (mode != EACH or overwrite) and not kernel.any_length:
            raise TypeError("Only a formula of numbers can be summed, or overwrite an argument.")
        self.routine, self.count, self.mode = kernel.routine, len(given), mode
        cdef tuple arrays = tuple([self.as_array(given[i], i) for i in range(self.count)])
        self.plan.d, self.plan.m, self.plan.one_member, self.plan.tasks = 1, 1, True, &self.tasks
        for i in range(self.count):
            bind_sizes(&self.plan, arrays[i], axes[i])
            row_axes[i] = len(axes[i])
        for i in range(1, len(kernel.inputs)):
            self.plan.one_member &= PyArray_SIZE(arrays[i]) == 1
        broadcast(&layout, arrays, row_axes)
        batch_axes, self.rows = layout.ndim, 1
        for i in range(batch_axes):
            layout.order[i], self.rows = i, self.rows * layout.shape[i]
        self.scratch_size = append_axes(&layout, &self.plan, kernel.scratch)
        layout.ndim = batch_axes
        self.out_size = append_axes(&layout, &self.plan, kernel.output)
        overwrite = overwrite and can_hold(arrays[self.count - 1], &layout)
        self.result = arrays[self.count - 1] if overwrite else self.new_result(&layout)
        self.kept_alive = [arrays]
        if table is not None:
            table = np.ascontiguousarray(table, np.float64)
            self.plan.table, self.plan.table_size = <const real*>PyArray_DATA(table), table.size
            self.kept_alive.append(table)

        self.largest = max(self.out_size, 1)
        for i in range(self.count):
            layout.ndim = batch_axes
            self.sizes[i] = append_axes(&layout, &self.plan, axes[i])
            if self.sizes[i] == 0:
                raise ValueError("A row must have at least one entry.")
            self.largest = max(self.largest, self.sizes[i])
            describe_operand(&self.operands[i], arrays[i], &layout)
            self.uniform[i] = is_one_row(arrays[i], row_axes[i])
        self.operands[self.count - 1].native &= not overwrite  # so its tiles are copied first
        self.plan_tiles(kernel)
        for i in range(self.count if self.rows > self.width else 0):
            self.kept_alive.append(repeat_if_short(&self.operands[i], self.width * self.sizes[i]))

    cdef ndarray as_array(self, given, int place):
        if type(given) is ndarray:
            return given
        if type(given) is not Screened:
            return np.asarray(given)
        low, high, whole, power, total, slack = given.limits
        if power and self.mode != SUMMED:
            raise TypeError("Only a summed formula can check the sums of rows.")
        self.screened[place] = True
        self.limits[place] = Limits(low, high, whole, power, total, slack)
        return given.array

    cdef ndarray new_result(self, Layout* layout):
        cdef int lost = self.mode == AVERAGED
        if lost > layout.ndim:
            raise ValueError("An average needs an axis.")
        return PyArray_EMPTY(layout.ndim - lost, <npy_intp*>layout.shape + lost, NPY_DOUBLE, 0)

    cdef void plan_tiles(self, Kernel kernel) noexcept:
        cdef Py_ssize_t results = max(PyArray_SIZE(self.result), 1)
        row_cost = kernel.cost * self.largest + kernel.table_cost * self.plan.table_size
        if self.mode == SUMMED:
            self.width = max(2 * MOST_LANES // self.largest, 1)
        elif self.mode == AVERAGED:
            self.width = max(2 * MOST_LANES // results, 1) * results
        elif self.largest < kernel.alone_from:
            self.width = TILE_ENTRIES // (self.largest + self.scratch_size) // WIDE * WIDE
            self.width = min(max(self.width, WIDE), MOST_LANES)
            self.width = min(self.width, max(<Py_ssize_t>(TILE_COST / row_cost), VECTOR))
        self.width = max(min(self.width, self.rows), 1)
        self.tile_cost = row_cost * self.width
        self.tiles_per_task = <Py_ssize_t>(TASK_COST / self.tile_cost) + 1
        if self.mode == AVERAGED:
            self.tiles_per_task = AVERAGED_TILES

    cdef object compute(self):
        cdef Py_ssize_t tiles = (self.rows + self.width - 1) // self.width
        self.tasks = Tasks((tiles + self.tiles_per_task - 1) // self.tiles_per_task, 1, 0, 0)
        cdef Py_ssize_t threads = <Py_ssize_t>min(tiles * self.tile_cost / THREAD_COST, tiles)
        threads = min(threads, self.tasks.count)
        if self.mode == AVERAGED:
            self.partial_sums = np.empty(self.tasks.count * self.width)
        if threads > 1:
            threads = min(threads, thread_count())
            self.tasks.shares = 3 * threads
            run_on_threads(self.run, threads)
        else:
            self.run()
        if self.mode == AVERAGED:
            fold(self.partial_sums, self.result)
        return self.result

    def run(self):
        """Claim tasks until none is left. Any number of threads may do so at once."""
        cdef Py_ssize_t i, size = self.scratch_size + 3 * self.largest
        for i in range(self.count):
            size += self.sizes[i]
        cdef npy_intp entries = size * self.width + (self.count + 5) * VECTOR
        cdef ndarray memory = PyArray_EMPTY(1, &entries, NPY_DOUBLE, 0)
        cdef real* start = <real*>PyArray_DATA(memory)
        try:
            with nogil:
                self.do_tasks(start + (-<size_t>start % 64) // sizeof(real))
        except BaseException:
            cancel(&self.tasks)
            raise

    cdef inline real* take(self, real** memory, Py_ssize_t row_size) noexcept nogil:
        cdef real* taken = memory[0]
        memory[0] += (row_size * self.width + VECTOR - 1) // VECTOR * VECTOR
        return taken

    cdef int do_tasks(self, real* memory) except -1 nogil:
        cdef Tile tile = self.plan
        cdef real* buffers[MOST_OPERANDS + 3]
        cdef Py_ssize_t i, first, stop, step = self.tiles_per_task * self.width
        for i in range(self.count + 3):
            buffers[i] = self.take(&memory, self.sizes[i] if i < self.count else self.largest)
        tile.scratch, tile.n = memory, 0

        cdef real* sums = buffers[self.count + 1]
        cdef Py_ssize_t summed = self.width if self.mode == AVERAGED else 0
        cdef Claim mine = Claim(0, 0)
        cdef double since_signals = 0
        while claim(&self.tasks, &mine):
            first = mine.task * step
            stop = min(first + step, self.rows)
            fill(sums, summed, 0)
            while first < stop:
                self.do_tile(&tile, buffers, first, min(self.width, stop - first))
                first += self.width
            for i in range(summed):
                (<real*>PyArray_DATA(self.partial_sums))[mine.task * summed + i] = sums[i]
            since_signals += self.tiles_per_task * self.tile_cost
            if since_signals > SIGNAL_COST:
                since_signals = check_signals()
        return 0

    cdef int do_tile(
        self, Tile* tile, real** buffers, Py_ssize_t first, Py_ssize_t n
    ) except -1 nogil:
        cdef real** spare = buffers + self.count
        cdef Py_ssize_t i, size
        for i in range(self.count):
            size = self.sizes[i]
            if self.mode == SUMMED or size == 1 or self.width == 1:
                tile.x[i] = read(&self.operands[i], first * size, n * size, buffers[i])
            elif not self.uniform[i] or n != tile.n:
                rows = read(&self.operands[i], first * size, n * size, spare[0])
                transpose(rows, n, size, 1, buffers[i])
                tile.x[i] = buffers[i]
            if self.screened[i] and not obeys(&self.limits[i], tile.x[i], n, size, spare):
                with gil:
                    raise OutsideDomain
        if not self.out_size:
            return 0
        tile.n, tile.out = n * tile.d if self.mode == SUMMED else n, spare[0]
        if self.mode == AVERAGED:
            self.routine(tile)
            ahead = stream_from(&self.operands[0], first + n)
            add_shares(tile.out, tile.x[self.count - 1], n, spare[1], ahead)
            return 0
        cdef real* out = <real*>PyArray_DATA(self.result) + first * self.out_size
        if self.mode == EACH and min(self.out_size, n) == 1:
            tile.out = out
        self.routine(tile)
        if self.mode == SUMMED:
            sum_rows(tile.out, n, tile.d, out, spare + 1)
        elif tile.out != out:
            transpose(tile.out, self.out_size, n, 1, out)
        return 0
