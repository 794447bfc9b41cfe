# The k nearest candidates so far for each query.

cdef inline bint precedes(real value, int64_t index, real other, int64_t label) noexcept nogil:
    return (value < other) | (value == other) & (index < label)


cdef void offer(
    real* values, int64_t* indices, Py_ssize_t k, real value, int64_t index
) noexcept nogil:
    """Keep the k least (value, index) pairs in a heap, with the greatest of them on top."""
    cdef Py_ssize_t place = 0, child = 1
    if not precedes(value, index, values[0], indices[0]):
        return
    while child < k:
        if child + 1 < k:  # which is greater cannot be predicted, so that takes no branch
            child += precedes(values[child], indices[child], values[child + 1], indices[child + 1])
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


def sort_heaps(ndarray values not None, ndarray indices not None):
    """Put each heap of `keep_least` in rising order."""
    cdef Matrix heaps = as_matrix(values, REAL), labels = as_matrix(indices, np.int64)
    if (heaps.rows, heaps.columns) != (labels.rows, labels.columns):
        raise ValueError("The values and the indices differ in shape.")
    cdef real* heap
    cdef int64_t* names
    cdef real greatest
    cdef int64_t name
    cdef Py_ssize_t i, last
    with nogil:
        for i in range(heaps.rows):
            heap, names = <real*>matrix_row(heaps, i), <int64_t*>matrix_row(labels, i)
            for last in range(heaps.columns - 1, 0, -1):
                greatest, name = heap[0], names[0]
                offer(heap, names, last, heap[last], names[last])
                heap[last], names[last] = greatest, name
