# The driver of every reduction: blocks, tasks and threads.
#
# A slice is summarised by two numbers, whose meaning is up to the subclass: a sum and its
# rounding error, say. Tasks depend on the shape alone and are merged in order, so the number
# of threads never changes a result.

cdef enum:
    TASK = 1 << 16            # entries in a task, at least
    MOST_SEGMENTS = 256       # pieces into which a slice may be cut
    MOST_PARTIALS = 1 << 17   # summaries of such pieces, in all
    SHORT_ROW = 2 * LANES     # shorter rows are transposed, to fill the vectors
    LOOKAHEAD = 8192 // sizeof(real)  # how far ahead to prefetch
    SIGNAL_INTERVAL = 1 << 26


cdef struct Lanes:
    # Summaries of at most RUN values each
    real* first
    real* second


cdef struct Summaries:
    double* first
    double* second


cdef struct Worker:
    # What one thread owns. Each array holds a block.
    real* p
    real* q
    real* values
    real* spare
    Lanes lanes
    Summaries summaries
    Summaries others
    Reading reading
    Py_ssize_t since_signals


cdef struct Panel:
    # Rows `start` to `stop` of some neighbouring slices of the virtual array
    Py_ssize_t outer, start, stop, column, width


cdef inline Py_ssize_t ceiling(Py_ssize_t n, Py_ssize_t divisor) noexcept nogil:
    return (n + divisor - 1) // divisor


cdef inline Py_ssize_t whole_vectors(Py_ssize_t n) noexcept nogil:
    return n - n % VECTOR if n > LANES else n


cdef inline Summaries shifted(Summaries s, Py_ssize_t offset) noexcept nogil:
    return Summaries(s.first + offset, s.second + offset)


cdef inline void copy_summaries(Summaries source, Summaries out, Py_ssize_t n) noexcept nogil:
    memcpy(out.first, source.first, n * sizeof(double))
    memcpy(out.second, source.second, n * sizeof(double))


cdef inline void widen(Lanes lanes, Summaries out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out.first[i] = lanes.first[i]
    for i in range(n):
        out.second[i] = lanes.second[i]


cdef class Reduction:
    cdef Layout layout
    cdef Operand[4] operands
    cdef int operand_count
    cdef list patterns
    cdef Shape shape
    cdef bint single  # whether results are float32, whatever `real` is
    cdef char* out
    cdef tuple arrays
    cdef ndarray result

    cdef Py_ssize_t block, width, panels, outers_per_task, segments, lookahead
    cdef Tasks tasks
    cdef ndarray partials
    cdef Summaries pieces
    cdef bint merged

    # What a subclass supplies

    cdef const real* values(self, Worker* w, Py_ssize_t start, Py_ssize_t n) except NULL nogil:
        """Entries of the virtual array."""
        return read(&self.operands[0], start, n, w.values)

    cdef void summarise_rows(
        self, Worker* w, const real* x, Py_ssize_t count, Py_ssize_t length, Summaries out
    ) noexcept nogil:
        """Summarise contiguous rows, each by itself."""

    cdef void begin(self, Lanes lanes, const real* x, Py_ssize_t n) noexcept nogil:
        """Give each lane its first value."""
        cdef Py_ssize_t i
        for i in range(n):
            lanes.first[i], lanes.second[i] = x[i], 0

    cdef void absorb(self, Lanes lanes, const real* x, Py_ssize_t n) noexcept nogil:
        """Give each lane one more value."""

    cdef void merge(self, Summaries s, Summaries others, Py_ssize_t n) noexcept nogil:
        """Take the others into s."""

    cdef int finish(self, Summaries s, Py_ssize_t n) except -1 nogil:
        """Leave the results in s.first or, for the FULL shape, what `emit` needs in both."""
        return 0

    cdef int emit(
        self, Worker* w, const real* x, Lanes finished, real* out, Py_ssize_t n
    ) except -1 nogil:
        """For the FULL shape: one result from each value and the summary of its slice."""
        return 0

    # Planning

    cdef object compute(
        self, tuple arrays, axis, Shape shape, bint single, Py_ssize_t block, double empty
    ):
        """Run the reduction, once. `empty` is the result of a slice with no entries."""
        cdef Layout* layout = &self.layout
        self.operand_count = len(arrays)
        if not 1 <= self.operand_count <= 4:
            raise TypeError("A reduction reads from one to four arrays.")
        plan_layout(layout, arrays, axis)
        self.arrays, self.shape, self.single = arrays, shape, single
        self.result = new_result(layout, shape, single)
        self.out = <char*>PyArray_DATA(self.result)
        cdef Py_ssize_t i, size = layout.outer * layout.reduced * layout.inner
        if size == 0:
            self.result.fill(empty)
        else:
            self.block = min(block, size)
            for i in range(len(arrays)):
                describe_operand(&self.operands[i], arrays[i], layout)
            if size > block:
                self.patterns = [
                    repeat_if_short(&self.operands[i], block) for i in range(len(arrays))
                ]
            self.plan_tasks()
            self.run_tasks(size)
            if self.segments > 1:
                self.merge_pieces()
                if shape == FULL:
                    self.run_tasks(size)
        if PyArray_NDIM(self.result) == 0:
            return PyArray_ToScalar(self.out, self.result)
        return self.result

    cdef int plan_tasks(self) except -1:
        cdef Layout* layout = &self.layout
        cdef Py_ssize_t slices = layout.outer * layout.inner
        self.panels = ceiling(layout.inner, self.block)
        self.width = min(ceiling(layout.inner, self.panels * STRIP) * STRIP, self.block)
        self.width = min(self.width, layout.inner)
        self.panels = ceiling(layout.inner, self.width)
        self.lookahead = LOOKAHEAD
        if self.panels > 1:
            self.lookahead = ceiling(LOOKAHEAD, self.width) * layout.inner
        cdef Py_ssize_t panel_size = layout.reduced * self.width
        self.outers_per_task = ceiling(TASK, panel_size)
        self.segments = min(
            panel_size // TASK,
            MOST_SEGMENTS // (layout.outer * self.panels),
            MOST_PARTIALS // slices,
        )
        if self.segments > 1:
            self.partials = np.empty((2, self.segments * slices))
            self.pieces.first = <double*>PyArray_DATA(self.partials)
            self.pieces.second = self.pieces.first + self.segments * slices
        self.segments = max(self.segments, 1)
        return 0

    cdef int run_tasks(self, Py_ssize_t size) except -1:
        cdef Py_ssize_t groups = ceiling(self.layout.outer, self.outers_per_task)
        self.tasks = Tasks(groups * self.panels * self.segments, 1, 0, 0)
        if size < 4 * TASK:
            return self.work(size >= TASK // 16)
        threads = min(self.tasks.count, size // (2 * TASK), thread_count())
        self.tasks.shares = 3 * threads
        run_on_threads(self.run, threads)
        return 0

    def run(self):
        """Claim tasks until none is left. Any number of threads may do so at once."""
        self.work(True)

    cdef int work(self, bint release_gil) except -1:
        cdef Worker w
        cdef void* memory = self.allocate(&w, self.block)
        try:
            if release_gil:
                with nogil:
                    self.do_tasks(&w)
            else:
                self.do_tasks(&w)
        except BaseException:
            cancel(&self.tasks)
            raise
        finally:
            free(memory)
        return 0

    cdef void* allocate(self, Worker* w, Py_ssize_t n) except NULL:
        n = (ceiling(n, LANES) + 1) * LANES  # whole cache lines, and room for `repeat`
        cdef char* memory = <char*>malloc(n * (6 * sizeof(real) + 4 * sizeof(double)) + 64)
        if memory == NULL:
            raise MemoryError
        cdef double* wide = <double*>(memory + 64 - <size_t>memory % 64)
        cdef real* x = <real*>(wide + 4 * n)
        w[0] = Worker(
            x, x + n, x + 2 * n, x + 3 * n, Lanes(x + 4 * n, x + 5 * n),
            Summaries(wide, wide + n), Summaries(wide + 2 * n, wide + 3 * n), start_reading(), 0,
        )
        return memory

    cdef int merge_pieces(self) except -1:
        cdef Py_ssize_t i, slices = self.layout.outer * self.layout.inner
        for i in range(1, self.segments):
            self.merge(self.pieces, shifted(self.pieces, i * slices), slices)
        self.finish(self.pieces, slices)
        self.merged = True
        if self.shape != FULL:
            self.store(self.pieces.first, 0, slices)
        return 0

    # Work

    cdef int do_tasks(self, Worker* w) except -1 nogil:
        cdef Layout* layout = &self.layout
        cdef Py_ssize_t task, segment, first, last, outer
        cdef Py_ssize_t rows = layout.reduced // self.segments
        rows -= rows % STRIP if rows > 64 * STRIP else 0
        cdef Claim mine = Claim(0, 0)
        cdef Panel panel
        while claim(&self.tasks, &mine):
            task = mine.task
            w.reading.care = PLAIN
            first = task // (self.panels * self.segments) * self.outers_per_task
            last = min(first + self.outers_per_task, layout.outer)
            if layout.reduced * layout.inner <= self.block:
                self.do_small_slices(w, first, last)
                continue
            segment = task // self.panels % self.segments
            panel.start = segment * rows
            panel.stop = panel.start + rows
            if segment == self.segments - 1:
                panel.stop = layout.reduced
            panel.column = task % self.panels * self.width
            panel.width = min(self.width, layout.inner - panel.column)
            for outer in range(first, last):
                panel.outer = outer
                self.do_panel(w, panel, segment)
        return 0

    cdef inline const real* fetch(
        self, Worker* w, Py_ssize_t start, Py_ssize_t n
    ) except NULL nogil:
        w.since_signals += n + LANES
        if w.since_signals > SIGNAL_INTERVAL:
            w.since_signals = 0
            check_signals()
        w.reading.p = stream_from(&self.operands[0], start + self.lookahead)
        w.reading.q = stream_from(&self.operands[1], start + self.lookahead)
        return self.values(w, start, n)

    cdef int do_small_slices(self, Worker* w, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
        """Several whole outer indices fit in a block."""
        cdef Py_ssize_t length = self.layout.reduced, width = self.layout.inner
        cdef Py_ssize_t count, size = length * width, most = self.block // size
        cdef const real* x
        most = whole_vectors(most)
        while first < last:
            count = min(most, last - first)
            x = self.fetch(w, first * size, count * size)
            self.summarise_block(w, x, count, length, width)
            self.finish(w.summaries, count * width)
            if self.shape == FULL:
                self.spread(w, w.summaries, count, length, width)
                self.emit(w, x, w.lanes, <real*>self.out + first * size, count * size)
            else:
                self.store(w.summaries.first, first * width, count * width)
            first += count
        return 0

    cdef void summarise_block(
        self, Worker* w, const real* x, Py_ssize_t count, Py_ssize_t length, Py_ssize_t width
    ) noexcept nogil:
        """Summarise shape (count, length, width) along its middle axis, into w.summaries."""
        cdef Py_ssize_t row, n = count * width
        if width == 1 and (length >= SHORT_ROW or count < VECTOR):
            self.summarise_rows(w, x, count, length, w.summaries)
            return
        if count > 1 and length > 1:
            transpose(x, count, length, width, w.spare)
            x = w.spare
        for row in range(length):
            self.add_to_lanes(w, x + row * n, n, n, row, row == length - 1)

    cdef inline void add_to_lanes(
        self, Worker* w, const real* x, Py_ssize_t n, Py_ssize_t widest, Py_ssize_t step, bint last
    ) noexcept nogil:
        """Take in one row of n values. Only the last row may be narrower than the widest."""
        cdef Py_ssize_t length, done = 0
        cdef Lanes lanes
        while done < n:
            length = min(n - done, STRIP) if w.reading.p.stride else n
            lanes = Lanes(w.lanes.first + done, w.lanes.second + done)
            prefetch(&w.reading.p, length)
            if step % RUN == 0:
                self.begin(lanes, x + done, length)
            else:
                self.absorb(lanes, x + done, length)
            done += length
        if step % RUN == 0:
            widest = n
        if last or step % RUN == RUN - 1:
            if step < RUN:
                widen(w.lanes, w.summaries, widest)
            else:
                widen(w.lanes, w.others, widest)
                self.merge(w.summaries, w.others, widest)

    cdef int do_panel(self, Worker* w, Panel panel, Py_ssize_t segment) except -1 nogil:
        cdef Py_ssize_t slices = self.layout.outer * self.layout.inner
        cdef Py_ssize_t place = panel.outer * self.layout.inner + panel.column
        if self.merged:
            return self.emit_panel(w, panel, shifted(self.pieces, place))
        if self.layout.inner == 1:
            self.summarise_long_row(w, panel)
        else:
            self.summarise_columns(w, panel)
        if is_cancelled(&self.tasks):
            return 0
        if self.segments > 1:
            copy_summaries(w.summaries, shifted(self.pieces, segment * slices + place), panel.width)
            return 0
        self.finish(w.summaries, panel.width)
        if self.shape == FULL:
            return self.emit_panel(w, panel, w.summaries)
        self.store(w.summaries.first, place, panel.width)
        return 0

    cdef inline Py_ssize_t position(self, Panel panel, Py_ssize_t row) noexcept nogil:
        return (panel.outer * self.layout.reduced + row) * self.layout.inner + panel.column

    cdef inline Py_ssize_t rows_per_block(self, Panel panel) noexcept nogil:
        cdef Py_ssize_t rows = self.block // panel.width if self.panels == 1 else 1
        return min(whole_vectors(rows), panel.stop - panel.start)

    cdef int summarise_long_row(self, Worker* w, Panel panel) except -1 nogil:
        cdef Py_ssize_t n, row = panel.start
        cdef const real* x
        while row < panel.stop and not is_cancelled(&self.tasks):
            n = min(self.block, panel.stop - row)
            x = self.fetch(w, self.position(panel, row), n)
            self.summarise_rows(w, x, 1, n, w.summaries if row == panel.start else w.others)
            if row != panel.start:
                self.merge(w.summaries, w.others, 1)
            row += n
        return 0

    cdef int summarise_columns(self, Worker* w, Panel panel) except -1 nogil:
        """Narrow rows go side by side in a block, and are folded together at the end."""
        cdef Py_ssize_t rows = self.rows_per_block(panel), width = panel.width
        cdef Py_ssize_t n, half, step = 0, row = panel.start
        cdef const real* x
        while row < panel.stop and not is_cancelled(&self.tasks):
            n = min(rows, panel.stop - row) * width
            x = self.fetch(w, self.position(panel, row), n)
            row += rows
            self.add_to_lanes(w, x, n, rows * width, step, row >= panel.stop)
            step += 1
        while rows > 1:
            half = rows // 2
            rows -= half
            self.merge(w.summaries, shifted(w.summaries, rows * width), half * width)
        return 0

    cdef int emit_panel(self, Worker* w, Panel panel, Summaries finished) except -1 nogil:
        cdef Py_ssize_t start, n, row = panel.start, rows = self.rows_per_block(panel)
        self.spread(w, finished, 1, rows, panel.width)
        while row < panel.stop and not is_cancelled(&self.tasks):
            start, n = self.position(panel, row), min(rows, panel.stop - row) * panel.width
            self.emit(w, self.fetch(w, start, n), w.lanes, <real*>self.out + start, n)
            row += rows
        return 0

    cdef void spread(
        self, Worker* w, Summaries s, Py_ssize_t count, Py_ssize_t length, Py_ssize_t width
    ) noexcept nogil:
        """Give each entry of a block the summary of its slice, in w.lanes."""
        repeat(s.first, count, length, width, w.lanes.first)
        repeat(s.second, count, length, width, w.lanes.second)

    cdef void store(self, const double* results, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        cdef float* narrow = <float*>self.out + start
        cdef Py_ssize_t i
        if self.single:
            for i in range(n):
                narrow[i] = <float>results[i]
        else:
            memcpy(<double*>self.out + start, results, n * sizeof(double))
