# The driver of work on many small rows: broadcasting, tiles and threads.
#
# A kernel sees a tile of n rows with the batch innermost, so that its loops vectorise across
# the rows whatever it does within one. Tiles depend on the shapes alone, never on the threads.

cdef enum:
    MOST_OPERANDS = 5
    MOST_LANES = 512
    WIDE = 4 * VECTOR  # lanes that fill the pipelines
    TILE_ENTRIES = 4096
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
    """

    cdef Routine routine
    cdef list inputs
    cdef str output, scratch
    cdef double cost, table_cost
    cdef bint any_length  # whether a tile may have more than MOST_LANES rows
    cdef Py_ssize_t alone_from  # rows with this many entries go one at a time, as they lie

    def __call__(self, *arrays, table=None):
        return Job(self, arrays, self.inputs, False, table).compute()

    def summed(self, *arrays):
        """For a function of numbers: its sum along the last axis."""
        if not self.any_length:
            raise TypeError("Only a formula of numbers can be summed.")
        return Job(self, arrays, ["d"] * len(self.inputs), True, None).compute()


cdef Kernel kernel(
    Routine routine, str signature, double cost, str scratch="0", double table_cost=0,
    Py_ssize_t alone_from=1 << 15,
):
    cdef Kernel made = Kernel.__new__(Kernel)
    inputs, made.output = signature.split("->")
    made.routine, made.inputs, made.scratch, made.cost = routine, inputs.split(","), scratch, cost
    made.table_cost, made.alone_from = table_cost, alone_from
    return made


cdef Kernel formula(Routine routine, int arguments, double cost):
    cdef Kernel made = kernel(routine, "," * (arguments - 1) + "->", cost)
    made.any_length = True
    return made


cdef dict bind_sizes(list arrays, list axes):
    sizes = {}
    for array, letters in zip(arrays, axes, strict=True):
        for letter, size in zip(reversed(letters), reversed(array.shape)):
            if sizes.setdefault(letter, size) == 1:
                sizes[letter] = size
            elif size != 1 and size != sizes[letter]:
                raise ValueError(f"Rows of {size} and of {sizes[letter]} do not match.")
    return sizes


cdef tuple shape_of(str letters, dict sizes):
    return tuple([int(each) if each.isdigit() else sizes.get(each, 1) for each in letters])


cdef Py_ssize_t size_of(tuple shape) except -1:
    size = 1
    for length in shape:
        size *= length
    return size


cdef tuple batch_of(array, int row_axes):
    return array.shape[:max(array.ndim - row_axes, 0)]


cdef tuple broadcast_batches(list arrays, list axes):
    shapes = {batch_of(array, len(letters)) for array, letters in zip(arrays, axes)} - {()}
    return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())


@cython.final
cdef class Job:
    cdef Routine routine
    cdef Tile plan
    cdef Operand[MOST_OPERANDS] operands
    cdef Py_ssize_t[MOST_OPERANDS] sizes  # of a row of each
    cdef bint[MOST_OPERANDS] uniform      # the same row throughout
    cdef int count
    cdef bint summed
    cdef Py_ssize_t rows, width, out_size, scratch_size, largest, tiles_per_task
    cdef double tile_cost
    cdef Tasks tasks
    cdef ndarray result
    cdef list kept_alive

    def __init__(self, Kernel kernel, tuple given, list axes, bint summed, table):
        arrays = [np.asarray(x) for x in given]
        sizes, batch = bind_sizes(arrays, axes), broadcast_batches(arrays, axes)
        self.routine, self.count, self.summed = kernel.routine, len(arrays), summed
        self.result = np.empty(batch + shape_of(kernel.output, sizes))
        self.rows, self.out_size = size_of(batch), size_of(shape_of(kernel.output, sizes))
        self.scratch_size = size_of(shape_of(kernel.scratch, sizes))
        self.plan.d, self.plan.m = sizes.get("d", 1), sizes.get("m", 1)
        self.kept_alive = [arrays]
        if table is not None:
            table = np.ascontiguousarray(table, np.float64)
            self.plan.table, self.plan.table_size = <const real*>PyArray_DATA(table), table.size
            self.kept_alive.append(table)

        cdef int i
        self.largest = max(self.out_size, 1)
        for i in range(self.count):
            self.sizes[i] = size_of(shape_of(axes[i], sizes))
            if self.sizes[i] == 0:
                raise ValueError("A row must have at least one entry.")
            self.largest = max(self.largest, self.sizes[i])
        self.plan.tasks = &self.tasks
        self.plan.one_member = all([x.size == 1 for x in arrays[1:]])
        self.plan_tiles(kernel)
        for i in range(self.count if self.rows else 0):
            self.describe(i, arrays[i], batch, shape_of(axes[i], sizes))

    cdef void plan_tiles(self, Kernel kernel) noexcept:
        row_cost = kernel.cost * self.largest + kernel.table_cost * self.plan.table_size
        if self.summed:
            self.width = max(2 * MOST_LANES // self.largest, 1)
        elif self.largest < kernel.alone_from:
            self.width = TILE_ENTRIES // (self.largest + self.scratch_size) // WIDE * WIDE
            self.width = min(max(self.width, WIDE), MOST_LANES)
            self.width = min(self.width, max(<Py_ssize_t>(TILE_COST / row_cost), VECTOR))
        self.width = max(min(self.width, self.rows), 1)
        self.tile_cost = row_cost * self.width
        self.tiles_per_task = <Py_ssize_t>(TASK_COST / self.tile_cost) + 1

    cdef int describe(self, int i, ndarray array, tuple batch, tuple row) except -1:
        cdef Layout layout
        shape = batch + row
        if len(shape) > MAX_DIMS:
            raise ValueError(f"The arguments have more than {<int>MAX_DIMS} axes.")
        layout.ndim = len(shape)
        for axis in range(layout.ndim):
            layout.shape[axis], layout.order[axis] = shape[axis], axis
        describe_operand(&self.operands[i], array, &layout)
        self.uniform[i] = size_of(batch_of(array, len(row))) == 1
        self.kept_alive.append(repeat_if_short(&self.operands[i], self.width * self.sizes[i]))
        return 0

    cdef object compute(self):
        cdef Py_ssize_t tiles = (self.rows + self.width - 1) // self.width
        self.tasks = Tasks((tiles + self.tiles_per_task - 1) // self.tiles_per_task, 1, 0, 0)
        threads = min(self.tasks.count, int(tiles * self.tile_cost / THREAD_COST))
        if threads > 1:
            threads = min(threads, thread_count())
            self.tasks.shares = 3 * threads
            run_on_threads(self.run, threads)
        else:
            self.run()
        return self.result

    def run(self):
        """Claim tasks until none is left. Any number of threads may do so at once."""
        cdef Py_ssize_t i, size = self.scratch_size + 3 * self.largest
        for i in range(self.count):
            size += self.sizes[i]
        cdef ndarray memory = np.empty(size * self.width + (self.count + 5) * VECTOR)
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

        cdef Claim mine = Claim(0, 0)
        cdef double since_signals = 0
        while claim(&self.tasks, &mine):
            first = mine.task * step
            stop = min(first + step, self.rows)
            while first < stop:
                self.do_tile(&tile, buffers, first, min(self.width, stop - first))
                first += self.width
            since_signals += self.tiles_per_task * self.tile_cost
            if since_signals > SIGNAL_COST:
                since_signals = check_signals()
        return 0

    cdef int do_tile(
        self, Tile* tile, real** buffers, Py_ssize_t first, Py_ssize_t n
    ) except -1 nogil:
        cdef real* out = <real*>PyArray_DATA(self.result) + first * self.out_size
        cdef real** spare = buffers + self.count
        cdef Py_ssize_t i, size
        for i in range(self.count):
            size = self.sizes[i]
            if self.summed or size == 1 or self.width == 1:
                tile.x[i] = read(&self.operands[i], first * size, n * size, buffers[i])
            elif not self.uniform[i] or n != tile.n:
                rows = read(&self.operands[i], first * size, n * size, spare[0])
                transpose(rows, n, size, 1, buffers[i])
                tile.x[i] = buffers[i]
        tile.n = n * tile.d if self.summed else n
        tile.out = spare[0] if self.summed or min(self.out_size, n) > 1 else out
        self.routine(tile)
        if not self.summed:
            if tile.out != out:
                transpose(tile.out, self.out_size, n, 1, out)
        elif tile.d < 2 * LANES:
            sum_short_rows(tile.out, n, tile.d, out, spare[1], spare[2])
        else:
            for i in range(n):
                out[i] = row_sum(tile.out + i * tile.d, tile.d)
        return 0
