# The terms of the columns that two blocks of sparse rows have in common.

cdef struct Entry:
    # One non-zero of a sparse block
    int64_t column
    int64_t row
    double value
    double alone  # its term against a zero


cdef inline double finite_part(double x) noexcept nogil:
    return x if fabs(x) < INFINITY else 0


cdef class Entries:
    """The non-zeros of a CSR block, each with its term `alone`, in buckets if `by_column`.

    Columns are hashed where there are far more of them than of entries.
    """

    #: For each row, the sum of the finite terms, that of their sizes, and how many are infinite.
    cdef readonly ndarray sums
    cdef ndarray memory
    cdef Entry* entries
    cdef Py_ssize_t count
    cdef int64_t[::1] starts  # of the buckets
    cdef uint64_t multiplier
    cdef int shift
    cdef bint hashed

    def __init__(self, rows, const double[::1] alone, bint by_column):
        cdef const double[::1] values = rows.data
        cdef const int64_t[::1] ends = np.asarray(rows.indptr[1:], np.int64)
        cdef const int64_t[::1] columns = np.asarray(rows.indices, np.int64)
        self.count = alone.shape[0]
        if not rows.nnz == values.shape[0] == columns.shape[0] == self.count:
            raise ValueError("The terms do not fit the rows.")
        bits = int(min(rows.shape[1], 2 * self.count + 1) if by_column else 1).bit_length() or 1
        self.shift = 64 - bits
        self.hashed = rows.shape[1] >> bits != 0 or not by_column
        self.multiplier = 0x9E3779B97F4A7C15 if self.hashed else 1 << (64 - bits)
        self.multiplier *= by_column
        self.starts = np.zeros((1 << bits) + 2, np.int64)
        self.sums = np.zeros((3, ends.shape[0]))
        self.memory = np.empty(self.count * sizeof(Entry) // 8, np.int64)
        self.entries = <Entry*>PyArray_DATA(self.memory)
        cdef double[:, ::1] sums = self.sums
        with nogil:
            self.sort(ends, columns, values, alone, sums)

    @cython.final
    cdef inline uint64_t bucket(self, int64_t column) noexcept nogil:
        return <uint64_t>column * self.multiplier >> self.shift

    cdef void sort(
        self, const int64_t[::1] ends, const int64_t[::1] columns, const double[::1] values,
        const double[::1] alone, double[:, ::1] sums,
    ) noexcept nogil:
        cdef int64_t* starts = &self.starts[0]
        cdef int64_t* place
        cdef Py_ssize_t i, row, done = 0
        cdef double total, size, infinite
        for i in range(self.count):
            starts[self.bucket(columns[i]) + 2] += 1
        for i in range(1, self.starts.shape[0]):
            starts[i] += starts[i - 1]
        for row in range(ends.shape[0]):
            total = size = infinite = 0
            for i in range(done, ends[row]):
                place = starts + self.bucket(columns[i]) + 1  # ends as the next bucket's start
                self.entries[place[0]] = Entry(columns[i], row, values[i], alone[i])
                place[0] += 1
                total, size = total + finite_part(alone[i]), size + fabs(finite_part(alone[i]))
                infinite += fabs(alone[i]) == INFINITY
            sums[0, row], sums[1, row], sums[2, row], done = total, size, infinite, ends[row]


cdef struct Meeting:
    # Two entries whose columns share a bucket
    const Entry* x
    const Entry* y


cdef Py_ssize_t keep_matches(Meeting* meetings, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, n = 0
    for i in range(count):
        meetings[n] = meetings[i]
        n += meetings[i].x.column == meetings[i].y.column
    return n


cdef int add_meetings(
    Formula formula, Reading* reading, Meeting* meetings, Py_ssize_t n, bint hashed,
    real* memory, Matrix tile, Matrix infinities,
) except -1 nogil:
    n = keep_matches(meetings, n) if hashed else n
    cdef real* p = memory
    cdef real* q = p + n
    cdef real* alone = q + n
    cdef real* terms = alone + n
    cdef real** targets = <real**>(meetings + formula.block)
    cdef Meeting met
    cdef Py_ssize_t i
    for i in range(n):
        met = meetings[i]
        p[i], q[i] = <real>met.x.value, <real>met.y.value
        alone[i] = <real>(finite_part(met.x.alone) + finite_part(met.y.alone))
        targets[i] = <real*>matrix_row(tile, met.x.row) + met.y.row
        if infinities.data != NULL:
            (<real*>matrix_row(infinities, met.x.row))[met.y.row] += <real>(
                (met.x.alone == INFINITY) + (met.y.alone == INFINITY)
            )
    if n:
        formula.evaluate(reading, p, q, terms, n)
    for i in range(n):
        targets[i][0] += alone[i] - terms[i]
    return 0


def add_overlaps(
    Formula formula not None, Entries first not None, Entries second not None,
    ndarray cross not None, ndarray infinities,
):
    """Add x.alone + y.alone - formula(x, y) to cross[x.row, y.row], where columns match.

    The second entries should be by column. An infinite `alone` is left out of the sum,
    and counted in the matrix `infinities`, which may be None if there is none.
    """
    cdef Matrix tile = as_matrix(cross, REAL), counts = Matrix(NULL, tile.rows, tile.columns, 0)
    if infinities is not None:
        counts = as_matrix(infinities, REAL)
    shape = first.sums.shape[1], second.sums.shape[1]
    if not shape == (tile.rows, tile.columns) == (counts.rows, counts.columns):
        raise ValueError("The entries or the counts do not fit the tile.")
    cdef Py_ssize_t i, j, start, stop, count = 0, block = formula.block
    cdef ndarray numbers = np.empty(4 * block, REAL), pointers = np.empty(3 * block, np.intp)
    cdef real* memory = <real*>PyArray_DATA(numbers)
    cdef Meeting* meetings = <Meeting*>PyArray_DATA(pointers)
    cdef Reading reading = start_reading()
    cdef bint hashed = second.hashed
    with nogil:
        for i in range(first.count):
            start = second.starts[second.bucket(first.entries[i].column)]
            stop = second.starts[second.bucket(first.entries[i].column) + 1]
            while True:  # four at a time, even if fewer count: a loop's end would be mispredicted
                for j in range(4):
                    meetings[count + j] = Meeting(first.entries + i, second.entries + start + j)
                count, start = count + min(stop - start, 4), start + 4
                if count + 4 > block:
                    add_meetings(formula, &reading, meetings, count, hashed, memory, tile, counts)
                    count = 0
                if start >= stop:
                    break
        add_meetings(formula, &reading, meetings, count, hashed, memory, tile, counts)


def align_rows(first, second, const int32_t[:, ::1] places, Py_ssize_t width):
    """Pairs of rows of two CSR matrices, without the columns in which both are zero.

    Columns must be sorted. Each pair is filled out with zeros to the `width`.
    """
    if (np.asarray(places).view(np.uint32) >= (first.shape[0], second.shape[0])).any():
        raise ValueError("The places do not fit the rows.")
    cdef const real[::1] x = first.data, y = second.data
    cdef const int64_t[::1] x_starts = np.asarray(first.indptr, np.int64)
    cdef const int64_t[::1] y_starts = np.asarray(second.indptr, np.int64)
    cdef const int64_t[::1] x_columns = np.asarray(first.indices, np.int64)
    cdef const int64_t[::1] y_columns = np.asarray(second.indices, np.int64)
    result = np.zeros((2, places.shape[0], width), REAL)
    cdef real[:, :, ::1] out = result
    cdef Py_ssize_t pair, place, i, j, x_stop, y_stop
    cdef bint takes_x, takes_y
    with nogil:
        for pair in range(places.shape[0]):
            i, x_stop = x_starts[places[pair, 0]], x_starts[places[pair, 0] + 1]
            j, y_stop = y_starts[places[pair, 1]], y_starts[places[pair, 1] + 1]
            for place in range(min(width, x_stop - i + y_stop - j)):
                takes_x = i < x_stop and (j == y_stop or x_columns[i] <= y_columns[j])
                takes_y = j < y_stop and (i == x_stop or y_columns[j] <= x_columns[i])
                out[0, pair, place] = x[i] if takes_x else <real>0
                out[1, pair, place] = y[j] if takes_y else <real>0
                i, j = i + takes_x, j + takes_y
    return result
