# Broadcasting and axes: any reduction becomes one over the middle axis of a virtual
# C-ordered array of shape (outer, reduced, inner), arranged to follow memory.

cdef enum:
    MAX_DIMS = 64


cdef struct Layout:
    int ndim
    Py_ssize_t[MAX_DIMS] shape  # after broadcasting
    int[MAX_DIMS] order         # the axes, slowest first
    uint64_t reduced_axes       # one bit for each
    Py_ssize_t outer, reduced, inner


cdef inline bint is_reduced(const Layout* layout, int axis) noexcept:
    return layout.reduced_axes >> axis & 1


cdef inline Py_ssize_t broadcast_stride(ndarray array, int ndim, int axis) noexcept:
    axis -= ndim - PyArray_NDIM(array)
    return 0 if axis < 0 or PyArray_DIM(array, axis) == 1 else PyArray_STRIDE(array, axis)


cdef int broadcast(Layout* layout, tuple arrays, const int* row_axes) except -1:
    """Of all the axes; or, given how many last ones each array keeps for a row, of the others."""
    cdef Py_ssize_t length
    cdef double size = 1
    cdef int axis, missing, i
    cdef int[8] ndims  # more than any operation takes
    layout.ndim = 0
    for i in range(len(arrays)):
        ndims[i] = PyArray_NDIM(<ndarray?>arrays[i]) - (row_axes[i] if row_axes else 0)
        layout.ndim = max(layout.ndim, ndims[i])
    for axis in range(layout.ndim):
        layout.shape[axis] = 1
        for i in range(len(arrays)):
            missing = layout.ndim - ndims[i]
            length = 1 if axis < missing else PyArray_DIM(arrays[i], axis - missing)
            if layout.shape[axis] == 1:
                layout.shape[axis] = length
            elif length != 1 and length != layout.shape[axis]:
                shapes = " and ".join([str(np.shape(each)) for each in arrays])
                raise ValueError(f"The arguments' shapes, {shapes}, do not broadcast together.")
        size *= max(layout.shape[axis], 1)
    if size > 1e18:
        raise ValueError(f"The arguments broadcast to {size:.3g} entries; the limit is 1e18.")
    return 0


cdef uint64_t axis_bits(axis, int ndim) except? 0:
    cdef uint64_t bits = 0
    if axis is None:
        return ~bits
    if type(axis) is int and -ndim <= axis < ndim:
        return (<uint64_t>1) << <int>(axis % ndim)
    for each in summed_axes(axis, ndim):
        bits |= (<uint64_t>1) << <int>each
    return bits


cdef int plan_layout(Layout* layout, tuple arrays, axis) except -1:
    broadcast(layout, arrays, NULL)
    layout.reduced_axes = axis_bits(axis, layout.ndim)

    cdef Py_ssize_t[MAX_DIMS] step
    cdef Py_ssize_t least_reduced_step = PY_SSIZE_T_MAX
    cdef ndarray array
    cdef int a, place
    for a in range(layout.ndim):
        step[a] = 0
        for array in arrays:
            step[a] = max(step[a], abs(broadcast_stride(array, layout.ndim, a)))
        if is_reduced(layout, a) and step[a] != 0:
            least_reduced_step = min(least_reduced_step, step[a])

    # Kept axes are inner if they are closer together in memory than every reduced one.
    cdef int[MAX_DIMS] group
    cdef Py_ssize_t[3] sizes = [1, 1, 1]
    for a in range(layout.ndim):
        group[a] = 1 if is_reduced(layout, a) else 2 if 0 < step[a] < least_reduced_step else 0
        sizes[group[a]] *= layout.shape[a]
        place = a
        while place > 0 and (
            group[a] < group[layout.order[place - 1]]
            or group[a] == group[layout.order[place - 1]]
            and step[a] > step[layout.order[place - 1]]
        ):
            layout.order[place] = layout.order[place - 1]
            place -= 1
        layout.order[place] = a
    layout.outer, layout.reduced, layout.inner = sizes[0], sizes[1], sizes[2]
    if layout.reduced == 1:
        layout.outer, layout.inner = layout.outer * layout.inner, 1
    return 0


cdef enum Shape:
    DROP_AXES  # one result for each slice
    KEEP_AXES  # the same, with the reduced axes left at length one
    FULL       # one result for each entry


cdef ndarray new_result(const Layout* layout, Shape wanted, bint single):
    """An empty array whose memory is in the order of the virtual array."""
    cdef npy_intp[MAX_DIMS] shape, strides
    cdef npy_intp stride = 4 if single else 8
    cdef int a, place, ndim = 0
    for place in reversed(range(layout.ndim)):
        a = layout.order[place]
        shape[a] = 1 if is_reduced(layout, a) and wanted != FULL else layout.shape[a]
        strides[a] = stride
        stride *= max(shape[a], 1)
    for a in range(layout.ndim):
        if wanted != DROP_AXES or not is_reduced(layout, a):
            shape[ndim], strides[ndim] = shape[a], strides[a]
            ndim += 1
    cdef int kind = NPY_FLOAT if single else NPY_DOUBLE
    return PyArray_New(ndarray, ndim, shape, kind, strides, NULL, 0, 0, <object>NULL)
