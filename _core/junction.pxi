# Exact inference on the junction tree of an elimination order.
#
# Each variable has a clique: itself, and then the neighbours that outlast it, in that order.
# Going up, tables are logarithms, and each becomes the conditional of its variable. Going down,
# they are probabilities, so nothing that matters can overflow or underflow.

from heapq import heapify, heappop, heappush

cdef enum:
    MOST_AXES = 64
    STRETCH = 1024  # entries of a table whose places in another are listed


cdef void connect(list neighbours, int64_t[::1] fills, set changed, Py_ssize_t a, Py_ssize_t b):
    cdef Py_ssize_t other
    cdef set of_a = neighbours[a], of_b = neighbours[b]
    cdef set common = of_a & of_b
    for other in common:
        fills[other] -= 1
    changed |= common
    fills[a] += len(of_a) - len(common)
    fills[b] += len(of_b) - len(common)
    of_a.add(b)
    of_b.add(a)


def eliminate(layout, const uint8_t[::1] free, double limit):
    """The cliques of the free variables by least fill, and the entries of all their tables.

    Once those pass the limit it stops, with None for the cliques.
    """
    cdef const int64_t[::1] starts = layout.scope_starts, sizes = layout.sizes
    cdef const int32_t[::1] scope = layout.scope
    cdef Py_ssize_t factor, i, j, variable, n = free.shape[0]
    cdef int64_t[::1] fills = np.zeros(n, np.int64), ranks = np.full(n, -1, np.int64)
    cdef list neighbours = [set() if free[i] else None for i in range(n)], cliques = [], near
    cdef set changed = set(), own
    cdef double entries, total = 0
    for factor in range(starts.shape[0] - 1):
        for i in range(starts[factor], starts[factor + 1]):
            for j in range(starts[factor], i if free[scope[i]] else 0):
                if free[scope[j]] and scope[j] not in <set>neighbours[scope[i]]:
                    connect(neighbours, fills, changed, scope[i], scope[j])
        PyErr_CheckSignals()
    cdef list heap = [(fills[i], len(neighbours[i]), i) for i in range(n) if free[i]]
    heapify(heap)
    while heap:
        fill_in, degree, variable = heappop(heap)
        own = neighbours[variable]
        if own is None or fill_in != fills[variable] or degree != len(own):
            continue
        near, entries, changed = list(own), sizes[variable], set(own)
        for j in near:
            entries *= sizes[j]
        total += entries
        if total > limit:
            return None, total
        for i in range(len(near) if fill_in else 0):
            for j in range(i):
                if near[j] not in <set>neighbours[near[i]]:
                    connect(neighbours, fills, changed, near[i], near[j])
        for j in near:
            fills[j] -= len(<set>neighbours[j]) - len(near)
            (<set>neighbours[j]).remove(variable)
        neighbours[variable], ranks[variable] = None, len(cliques)
        cliques.append([variable, *near])
        for j in changed:
            if j != variable:
                heappush(heap, (fills[j], len(<set>neighbours[j]), j))
        PyErr_CheckSignals()
    rank_of = np.asarray(ranks).tolist().__getitem__
    for near in cliques:
        near.sort(key=rank_of)
    return cliques, total


cdef struct Walk:  # over a clique's table, beside that of some of its variables
    int axes
    Py_ssize_t count
    Py_ssize_t[MOST_AXES] sizes
    Py_ssize_t[MOST_AXES] strides  # in the other table


cdef inline void add_run(
    real* table, real* other, Py_ssize_t n, Py_ssize_t stride, bint collect
) noexcept nogil:
    cdef Py_ssize_t i
    cdef real same = other[0]
    if collect and not stride:
        other[0] += row_sum(table, n)
    elif collect:
        for i in range(n):
            other[i * stride] += table[i]
    else:
        for i in range(n):
            table[i] += other[i * stride] if stride else same


cdef void walk(Walk* over, real* table, real* other, bint collect) noexcept nogil:
    """Add the other table to the clique's, or if `collect` the clique's to the other."""
    cdef int32_t[STRETCH] places
    cdef Py_ssize_t[MOST_AXES] index
    cdef Py_ssize_t i, x, _, listed = 1, at = 0
    cdef Py_ssize_t last = over.sizes[over.axes - 1], stride = over.strides[over.axes - 1]
    cdef Py_ssize_t run = last if last >= 8 else 1  # a long last axis needs no list of places
    cdef int axis, outer = over.axes - (run > 1)
    places[0] = 0
    while outer and listed * over.sizes[outer - 1] <= STRETCH:
        outer -= 1
        for x in range(1, over.sizes[outer]):
            for i in range(listed):
                places[x * listed + i] = places[i] + x * over.strides[outer]
        listed *= over.sizes[outer]
    for axis in range(outer):
        index[axis] = 0
    for _ in range(over.count // (listed * run)):
        if run > 1:
            for i in range(listed):
                add_run(table + i * run, other + at + places[i], run, stride, collect)
        elif collect:
            for i in range(listed):
                other[at + places[i]] += table[i]
        else:
            for i in range(listed):
                table[i] += other[at + places[i]]
        table += listed * run
        for axis in range(outer - 1, -1, -1):
            index[axis], at = index[axis] + 1, at + over.strides[axis]
            if index[axis] < over.sizes[axis]:
                break
            index[axis], at = 0, at - over.sizes[axis] * over.strides[axis]


@cython.final
cdef class JunctionTree:
    cdef const int64_t[::1] sizes, offsets, scope_starts, table_starts
    cdef const int32_t[::1] scope
    cdef const real[::1] logs, unary
    cdef int64_t[::1] states  # of the variables that are not free, and -1 for the rest
    cdef int64_t[::1] members, starts, places, ranks, strides
    cdef real[::1] tables, message
    cdef Py_ssize_t count

    def __init__(self, layout, unary, states, list cliques):
        self.sizes, self.offsets, self.scope = layout.sizes, layout.offsets, layout.scope
        self.scope_starts, self.table_starts = layout.scope_starts, layout.table_starts
        self.logs, self.unary, self.states = layout.logs, unary, states
        self.count, self.ranks = len(cliques), np.full(len(states), len(cliques), np.int64)
        self.members = np.array([member for each in cliques for member in each], np.int64)
        self.starts, self.places = np.zeros((2, self.count + 1), np.int64)
        self.strides = np.zeros(len(states), np.int64)
        cdef Py_ssize_t c, i, entries, widest = 1
        for c in range(self.count):
            self.starts[c + 1], entries = self.starts[c] + len(cliques[c]), 1
            for i in range(self.starts[c] + 1, self.starts[c + 1]):
                entries *= self.sizes[self.members[i]]
            self.ranks[self.own(c)], widest = c, max(widest, entries)
            self.places[c + 1] = self.places[c] + entries * self.sizes[self.own(c)]
        self.tables, self.message = np.empty(self.places[self.count]), np.empty(widest)

    cdef inline Py_ssize_t own(self, Py_ssize_t c) noexcept nogil:
        return self.members[self.starts[c]]

    cdef inline Py_ssize_t columns(self, Py_ssize_t c) noexcept nogil:
        return (self.places[c + 1] - self.places[c]) // self.sizes[self.own(c)]

    cdef void exchange(self, Py_ssize_t c, real* other, bint collect) noexcept nogil:
        """With a table whose strides have been set, which are then cleared."""
        cdef Walk over
        cdef Py_ssize_t i, variable
        over.axes = self.starts[c + 1] - self.starts[c]
        over.count = self.places[c + 1] - self.places[c]
        for i in range(over.axes):
            variable = self.members[self.starts[c] + i]
            over.sizes[i], over.strides[i] = self.sizes[variable], self.strides[variable]
            self.strides[variable] = 0
        walk(&over, &self.tables[self.places[c]], other, collect)

    cdef bint meet_parent(self, Py_ssize_t c, bint collect) noexcept nogil:
        """Exchange the message with the clique's parent, if it has one."""
        cdef Py_ssize_t i, stride = 1
        for i in range(self.starts[c + 1] - 1, self.starts[c], -1):
            self.strides[self.members[i]] = stride
            stride *= self.sizes[self.members[i]]
        if stride > 1:
            self.exchange(self.ranks[self.members[self.starts[c] + 1]], &self.message[0], collect)
        return stride > 1

    cdef real load(self) except? -1:
        """Put each factor in the clique of its first variable to go, and sum those with none."""
        cdef Py_ssize_t variable, factor, edge, x, c, at, stride
        cdef real total = 0
        for variable in range(self.states.shape[0]):
            c, at = self.ranks[variable], self.offsets[variable]
            if c == self.count:
                total += self.unary[at + self.states[variable]]
                continue
            stride = self.columns(c)
            for x in range(self.sizes[variable]):
                fill(&self.tables[self.places[c] + x * stride], stride, self.unary[at + x])
            PyErr_CheckSignals()
        for factor in range(self.table_starts.shape[0]):
            c, at, stride = self.count, self.table_starts[factor], 1
            for edge in range(self.scope_starts[factor + 1] - 1, self.scope_starts[factor] - 1, -1):
                variable = self.scope[edge]
                if self.states[variable] < 0:
                    self.strides[variable], c = stride, min(c, self.ranks[variable])
                else:
                    at += stride * self.states[variable]
                stride *= self.sizes[variable]
            if c == self.count:
                total += self.logs[at]
            else:
                self.exchange(c, <real*>&self.logs[at], False)
            PyErr_CheckSignals()
        return total

    def collect(self, bint maximize):
        """The logarithm of the sum of all products of the factors, or of the greatest."""
        cdef real total = self.load()
        cdef int64_t[COLUMNS] best
        cdef real[COLUMNS] ones
        cdef Py_ssize_t c, first, n, k, columns
        cdef real* table
        fill(ones, COLUMNS, 1)
        for c in range(self.count):
            k, columns, first = self.sizes[self.own(c)], self.columns(c), 0
            with nogil:
                while first < columns:
                    n, table = min(columns - first, COLUMNS), &self.tables[self.places[c] + first]
                    find_best(table, k, columns, n, &self.message[first], best)
                    if not maximize:
                        soften(table, k, columns, n, ones, &self.message[first])
                    first += n
                total += 0 if self.meet_parent(c, False) else self.message[0]
            PyErr_CheckSignals()
        return total

    def distribute(self, real[::1] marginals):
        """After `collect(False)`, fill in the marginals of the free variables."""
        cdef Py_ssize_t c, x, i, columns
        cdef real* row
        cdef real* message = &self.message[0]
        for c in range(self.count - 1, -1, -1):
            with nogil:
                columns = self.columns(c)
                fill(message, columns, columns == 1)
                self.meet_parent(c, True)
                for x in range(self.sizes[self.own(c)]):
                    row = &self.tables[self.places[c] + x * columns]
                    for i in range(columns):
                        row[i] *= message[i]
                    marginals[self.offsets[self.own(c)] + x] = row_sum(row, columns)
            PyErr_CheckSignals()

    def backtrack(self):
        """After `collect(True)`, the likeliest joint state."""
        cdef int64_t[::1] states = np.array(self.states)
        cdef Py_ssize_t c, i, at
        cdef real top
        for c in range(self.count - 1, -1, -1):
            at = 0
            for i in range(self.starts[c] + 1, self.starts[c + 1]):
                at = at * self.sizes[self.members[i]] + states[self.members[i]]
            find_best(
                &self.tables[self.places[c] + at], self.sizes[self.own(c)], self.columns(c), 1,
                &top, &states[self.own(c)],
            )
        return np.asarray(states)
