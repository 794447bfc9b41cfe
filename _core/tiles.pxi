# The loops of `pairwise` and `nearest` that NumPy has no single call for. Each handles one tile.

cdef struct Matrix:
    char* data
    Py_ssize_t rows, columns, stride


cdef Matrix as_matrix(ndarray array, dtype) except *:
    """A writeable matrix with contiguous rows."""
    if not (
        PyArray_NDIM(array) == 2
        and array.dtype == dtype
        and PyArray_ISWRITEABLE(array)
        and (PyArray_DIM(array, 1) < 2 or PyArray_STRIDE(array, 1) == PyArray_ITEMSIZE(array))
    ):
        raise TypeError(f"Expected a writeable {np.dtype(dtype)} matrix with contiguous rows.")
    return Matrix(
        <char*>PyArray_DATA(array), PyArray_DIM(array, 0), PyArray_DIM(array, 1),
        PyArray_STRIDE(array, 0),
    )


cdef inline void* matrix_row(Matrix matrix, Py_ssize_t i) noexcept nogil:
    return matrix.data + i * matrix.stride


def complete_tile(ndarray cross not None, ndarray first not None, ndarray second not None):
    """Turn cross[i, j] into first.offset[i] + second.offset[j] - cross[i, j].

    `first` and `second` have the rows offset, floor and norm. A result that is not finite
    and above floor[i] + floor[j] + norm[i] * norm[j] becomes NaN. Returns how many did.
    """
    cdef Matrix tile = as_matrix(cross, REAL)
    cdef Matrix x = as_matrix(first, REAL), y = as_matrix(second, REAL)
    if (x.rows, x.columns, y.rows, y.columns) != (3, tile.rows, 3, tile.columns):
        raise ValueError("The margins do not fit the tile.")
    cdef const real* offsets = <real*>matrix_row(y, 0)
    cdef const real* floors = <real*>matrix_row(y, 1)
    cdef const real* norms = <real*>matrix_row(y, 2)
    cdef real* row
    cdef real offset, floor, norm, value
    cdef bint trusted
    cdef word doubts = 0
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(tile.rows):
            row = <real*>matrix_row(tile, i)
            offset = (<real*>matrix_row(x, 0))[i]
            floor, norm = (<real*>matrix_row(x, 1))[i], (<real*>matrix_row(x, 2))[i]
            for j in range(tile.columns):
                value = offset + offsets[j] - row[j]
                trusted = (value >= floor + floors[j] + norm * norms[j]) & (value < <real>INFINITY)
                row[j] = value if trusted else <real>NAN
                doubts += not trusted
    return doubts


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


cdef inline bint precedes(real value, int64_t index, real other, int64_t other_index) noexcept nogil:
    return value < other or value == other and index < other_index


cdef void offer(real* values, int64_t* indices, Py_ssize_t k, real value, int64_t index) noexcept nogil:
    """Keep the k least (value, index) pairs in a heap, with the greatest of them on top."""
    cdef Py_ssize_t place = 0, child = 1
    if not precedes(value, index, values[0], indices[0]):
        return
    while child < k:
        if child + 1 < k and precedes(
            values[child], indices[child], values[child + 1], indices[child + 1]
        ):
            child += 1
        if not precedes(value, index, values[child], indices[child]):
            break
        values[place], indices[place] = values[child], indices[child]
        place, child = child, 2 * child + 1
    values[place], indices[place] = value, index


def keep_least(
    ndarray divergences not None, bint transposed, int64_t first_index,
    ndarray values not None, ndarray indices not None,
):
    """Offer each row of a tile, or each column if transposed, to its heap of candidates.

    Heaps start full of (inf, -1), which no infinite candidate displaces.
    """
    cdef Matrix tile = as_matrix(divergences, REAL)
    cdef Matrix heaps = as_matrix(values, REAL), labels = as_matrix(indices, np.int64)
    cdef Py_ssize_t queries = tile.columns if transposed else tile.rows, k = heaps.columns
    if (heaps.rows, labels.rows, labels.columns) != (queries, queries, k) or k < 1:
        raise ValueError("The heaps do not fit the tile.")
    cdef ndarray tops = values[:, 0].copy()
    cdef real* worst = <real*>PyArray_DATA(tops)
    cdef const real* row
    cdef real* heap
    cdef word promising
    cdef Py_ssize_t i, j, start, stop, query
    with nogil:
        for i in range(tile.rows):
            row = <real*>matrix_row(tile, i)
            for start in range(0, tile.columns, 128):
                stop, promising = min(start + 128, tile.columns), 0
                for j in range(start, stop):
                    promising += (row[j] <= worst[j if transposed else i]) & (
                        row[j] < <real>INFINITY
                    )
                for j in range(start, stop if promising else start):
                    query = j if transposed else i
                    if row[j] <= worst[query]:
                        heap = <real*>matrix_row(heaps, query)
                        offer(
                            heap, <int64_t*>matrix_row(labels, query), k, row[j],
                            first_index + (i if transposed else j),
                        )
                        worst[query] = heap[0]
