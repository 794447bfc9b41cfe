# The terms of the columns that two blocks of sparse rows have in common.

cdef struct Entry:
    # One non-zero of a sparse block
    int64_t column
    int64_t row
    double value
    double alone  # its term against a zero


cdef const Entry* as_entries(ndarray array, Py_ssize_t rows) except? NULL:
    if PyArray_ITEMSIZE(array) != sizeof(Entry) or not PyArray_ISCARRAY_RO(array):
        raise TypeError("Expected contiguous records of column, row, value and alone.")
    cdef const Entry* entries = <const Entry*>PyArray_DATA(array)
    cdef Py_ssize_t i
    for i in range(len(array)):
        if not 0 <= entries[i].row < rows:
            raise IndexError("An entry lies outside the tile.")
    return entries


cdef struct Overlaps:
    # Pairs of entries in the same column, queued until they fill a block
    Py_ssize_t count
    real* p
    real* q
    real* terms
    real* alone
    real** targets
    Reading reading


cdef int flush_overlaps(Formula formula, Overlaps* queue) except -1 nogil:
    cdef Py_ssize_t i
    if queue.count:
        formula.evaluate(&queue.reading, queue.p, queue.q, queue.terms, queue.count)
    for i in range(queue.count):
        queue.targets[i][0] += queue.alone[i] - queue.terms[i]
    queue.count = 0
    return 0


cdef inline double finite_part(double x) noexcept nogil:
    return x if x < INFINITY else 0


cdef inline void count_infinities(Entry x, const Entry* y, Py_ssize_t n, real* row) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        row[y[i].row] += <real>((x.alone == INFINITY) + (y[i].alone == INFINITY))


cdef inline int queue_overlaps(
    Formula formula, Overlaps* queue, Entry x, const Entry* y, Py_ssize_t n, real* row
) except -1 nogil:
    cdef Py_ssize_t i, place, room
    while n > 0:
        place, room = queue.count, min(n, formula.block - queue.count)
        for i in range(room):
            queue.p[place + i], queue.q[place + i] = <real>x.value, <real>y[i].value
            queue.alone[place + i] = <real>(finite_part(x.alone) + finite_part(y[i].alone))
            queue.targets[place + i] = row + y[i].row
        queue.count, y, n = place + room, y + room, n - room
        if queue.count == formula.block:
            flush_overlaps(formula, queue)
    return 0


def add_overlaps(
    Formula formula not None, ndarray first not None, ndarray second not None,
    ndarray cross not None, ndarray infinities,
):
    """Add x.alone + y.alone - formula(x, y) to cross[x.row, y.row], where columns match.

    Both lists of entries are sorted by column. An infinite `alone` is left out of the sum,
    and counted in the matrix `infinities`, which may be None if there is none.
    """
    cdef Matrix tile = as_matrix(cross, REAL)
    cdef bint counting = infinities is not None
    cdef Matrix counts = as_matrix(infinities, REAL) if counting else tile
    if (counts.rows, counts.columns) != (tile.rows, tile.columns):
        raise ValueError("The counts do not fit the tile.")
    cdef const Entry* x = as_entries(first, tile.rows)
    cdef const Entry* y = as_entries(second, tile.columns)
    cdef Py_ssize_t i, n = len(first), m = len(second), start = 0, stop = 0, block = formula.block
    cdef ndarray numbers = np.empty(4 * block, REAL), pointers = np.empty(block, np.intp)
    cdef real* memory = <real*>PyArray_DATA(numbers)
    cdef Overlaps queue = Overlaps(
        0, memory, memory + block, memory + 2 * block, memory + 3 * block,
        <real**>PyArray_DATA(pointers), start_reading(),
    )
    cdef real* row
    with nogil:
        for i in range(n):
            while start < m and y[start].column < x[i].column:
                start += 1
            while stop < m and y[stop].column <= x[i].column:
                stop += 1
            row = <real*>matrix_row(tile, x[i].row)
            queue_overlaps(formula, &queue, x[i], y + start, stop - start, row)
            if counting:
                row = <real*>matrix_row(counts, x[i].row)
                count_infinities(x[i], y + start, stop - start, row)
        flush_overlaps(formula, &queue)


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
