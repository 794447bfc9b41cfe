# Messages as logarithms, for any factors, any couplings and exact zeros.
#
# What a variable tells a factor, its cavity, is its belief less that factor's message. Where the
# belief is -inf the cavity is too: that could matter only to states that are impossible already.

cpdef enum Rule:
    SUM
    MAX


cdef inline real largest(const real* x, Py_ssize_t n) noexcept nogil:
    cdef real[8] lanes
    cdef real top = -INFINITY
    cdef Py_ssize_t i, done = 0
    if n >= 8:
        fill(lanes, 8, -INFINITY)
        while done + 8 <= n:
            for i in range(8):
                lanes[i] = larger(lanes[i], x[done + i])
            done += 8
        for i in range(4):
            lanes[i] = larger(lanes[i], lanes[4 + i])
        top = larger(larger(lanes[0], lanes[1]), larger(lanes[2], lanes[3]))
    for i in range(n % 8):
        top = larger(top, x[done + i])
    return top


cdef inline void exponentiate(const real* x, Py_ssize_t n, real top, real* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = decay(larger(x[i] - top, FAINT)) if x[i] - top > FAINT else 0


cdef inline real log_sum(const real* x, Py_ssize_t n, real* room) noexcept nogil:
    cdef real top = largest(x, n)
    exponentiate(x, n, top, room)
    return top + log(row_sum(room, n))


cdef inline real combined(real x, real y, Rule rule) noexcept nogil:
    cdef real top = larger(x, y), gap = smaller(x, y) - top
    return top + log1p(exp(gap)) if rule != MAX and gap > -40 else top


cdef inline real weighted(real probability, real logarithm) noexcept nogil:
    return probability * logarithm if probability > 0 else 0


cdef struct Room:  # a thread's own
    real* cavities  # of a factor's variables, one after another
    real* fresh     # its messages, likewise
    real* joint
    real* masses


@cython.final
cdef class Messages:
    """An edge joins a factor to a variable in its scope. Each factor's edges are consecutive."""

    cdef const int64_t[::1] offsets, scope_starts, table_starts, edge_offsets, incident_starts
    cdef const int32_t[::1] scope, incident, factor_of
    cdef const real[::1] logs, weights, unary
    cdef real[::1] messages, beliefs
    cdef Py_ssize_t widest
    cdef bint parity  # whether each table is of two entries: for a product of +1, and of -1
    cdef Rule rule
    cdef real negligible, deepest

    def __init__(self, layout, unary, messages, beliefs, Rule rule):
        self.offsets, self.scope_starts = layout.offsets, layout.scope_starts
        self.scope, self.table_starts, self.logs = layout.scope, layout.table_starts, layout.logs
        self.edge_offsets, self.factor_of = layout.edge_offsets, layout.factor_of
        self.incident_starts, self.incident = layout.incidence
        self.weights, self.parity, self.widest = layout.weights, layout.parity, layout.widest
        self.unary, self.messages, self.beliefs, self.rule = unary, messages, beliefs, rule
        self.negligible, self.deepest = layout.negligible, layout.deepest
        require_shapes(len(unary) == len(beliefs) == layout.offsets[len(layout.sizes)])
        require_shapes(len(messages) == layout.edge_offsets[len(layout.scope)])

    cdef inline Room divided(self, real[::1] memory) noexcept:
        cdef real* first = &memory[0]
        return Room(first, first + self.widest, first + 2 * self.widest, first + 3 * self.widest)

    cdef inline Py_ssize_t size(self, Py_ssize_t edge) noexcept nogil:
        return self.edge_offsets[edge + 1] - self.edge_offsets[edge]

    cdef void load(self, Py_ssize_t first, Py_ssize_t stop, real* out) noexcept nogil:
        cdef Py_ssize_t edge, x, n
        cdef const real* belief
        cdef const real* message
        for edge in range(first, stop):
            belief = &self.beliefs[self.offsets[self.scope[edge]]]
            message, n = &self.messages[self.edge_offsets[edge]], self.size(edge)
            for x in range(n):
                out[x] = belief[x] - message[x] if belief[x] > -INFINITY else -INFINITY
            out += n

    cdef void send_parity(
        self, const real* table, Py_ssize_t order, Py_ssize_t to, Room* room
    ) noexcept nogil:
        cdef real even = 0, odd = -INFINITY
        cdef const real* own
        cdef Py_ssize_t j
        for j in range(order):
            own = room.cavities + 2 * j
            if j != to:
                even, odd = (
                    combined(even + own[1], odd + own[0], self.rule),
                    combined(even + own[0], odd + own[1], self.rule),
                )
        for j in range(2):
            room.fresh[2 * to + j] = combined(even + table[1 - j], odd + table[j], self.rule)

    cdef bint send_pair(
        self, const real* table, Py_ssize_t m, Py_ssize_t n, Room* room
    ) noexcept nogil:
        """Two products with the table. False if one may have underflowed."""
        cdef real first = largest(room.cavities, m), second = largest(room.cavities + m, n)
        cdef real* masses = room.masses
        cdef real* sums = room.joint
        cdef Py_ssize_t x, faint = 0
        for x in range(m + n):
            sums[x] = room.cavities[x] - (first if x < m else second)
        exponentiate(sums, m + n, 0, masses)
        both_products(table, m, n, masses, sums)
        for x in range(m + n):
            faint += sums[x] < 1e-200
            room.fresh[x] = log_of(widened(sums[x])) + (second if x < m else first)
        return not faint

    cdef Py_ssize_t spread_out(self, Py_ssize_t first, Py_ssize_t stop, Room* room) noexcept nogil:
        """The sum of the cavities at each entry of the table, and their number."""
        cdef Py_ssize_t edge, x, i, count = 1
        cdef const real* own = room.cavities + self.edge_offsets[stop] - self.edge_offsets[first]
        room.joint[0] = 0
        for edge in range(stop - 1, first - 1, -1):
            own -= self.size(edge)
            for x in range(self.size(edge) - 1, -1, -1):
                for i in range(count):
                    room.joint[x * count + i] = room.joint[i] + own[x]
            count *= self.size(edge)
        return count

    cdef void send_table(
        self, const real* table, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t only, Room* room
    ) noexcept nogil:
        cdef Py_ssize_t edge, x, i, n, place, count, inner
        cdef real top, total
        count = inner = self.spread_out(first, stop, room)
        for i in range(count):
            room.joint[i] += table[i]
        top = largest(room.joint, count)
        exponentiate(room.joint, count if self.rule == SUM else 0, top, room.masses)
        for edge in range(first, stop):
            n, place = self.size(edge), self.edge_offsets[edge] - self.edge_offsets[first]
            inner //= n
            for x in range(n if only < 0 or only == edge else 0):
                total = 0 if self.rule == MAX else slice_sum(room.masses, count, n, inner, x)
                total = (
                    top + log(total) if total > 1e-200
                    else slice_log_sum(room.joint, count, n, inner, x, self.rule)
                )
                total -= room.cavities[place + x] if total > -INFINITY else 0
                room.fresh[place + x] = total

    cdef void send(self, Py_ssize_t factor, Py_ssize_t only, Room* room) noexcept nogil:
        """A factor's fresh messages: along all its edges, unless `only` is one of them."""
        cdef Py_ssize_t first = self.scope_starts[factor], stop = self.scope_starts[factor + 1]
        cdef Py_ssize_t edge, table = self.table_starts[factor]
        self.load(first, stop, room.cavities)
        if self.parity:
            for edge in range(first if only < 0 else only, stop if only < 0 else only + 1):
                self.send_parity(&self.logs[table], stop - first, edge - first, room)
        elif not (
            self.rule == SUM and stop - first == 2
            and self.send_pair(&self.weights[table], self.size(first), self.size(first + 1), room)
        ):
            self.send_table(&self.logs[table], first, stop, only, room)

    cdef real store(self, Py_ssize_t edge, real* fresh, real damping, real* room) noexcept nogil:
        """Half the range of the message's change, but for improbable states that only fall."""
        cdef Py_ssize_t x, best = 0, n = self.size(edge)
        cdef real* message = &self.messages[self.edge_offsets[edge]]
        cdef const real* belief = &self.beliefs[self.offsets[self.scope[edge]]]
        cdef real top = largest(fresh, n), likeliest = largest(belief, n), change, common
        cdef real floor = self.deepest, negligible = self.negligible
        for x in range(n):
            fresh[x] = larger(fresh[x] - top, floor) if fresh[x] > -INFINITY else -INFINITY
            best = max(best, x if belief[x] == likeliest else 0)
        common = fresh[best] - message[best] if fresh[best] > -INFINITY else 0
        for x in range(n):
            change = fresh[x] - message[x] - common
            change = larger(change, 0) if belief[x] < negligible else magnitude(change)
            room[x] = change if belief[x] > -INFINITY else 0
        for x in range(n):
            message[x] = (1 - damping) * fresh[x] + weighted(damping, message[x])
        return largest(room, n) / 2

    cdef bint believe(
        self, Py_ssize_t variable, const real* anchor, real share, real* room
    ) noexcept nogil:
        """Gather messages, and go that share of the way from an anchor. False if none is left."""
        cdef Py_ssize_t i, x, at = self.offsets[variable], n = self.offsets[variable + 1] - at
        cdef real* belief = &self.beliefs[at]
        cdef const real* message
        memcpy(belief, &self.unary[at], n * sizeof(real))
        for i in range(self.incident_starts[variable], self.incident_starts[variable + 1]):
            message = &self.messages[self.edge_offsets[self.incident[i]]]
            for x in range(n):
                belief[x] += message[x]
        for x in range(n if share < 1 else 0):
            if belief[x] > -INFINITY:
                belief[x] = share * belief[x] + (1 - share) * anchor[at + x]
        cdef real total = log_sum(belief, n, room)
        for x in range(n):
            belief[x] -= total if total > -INFINITY else 0
        return total > -INFINITY

    def send_all(self, real damping, Py_ssize_t start, Py_ssize_t stop):
        """The first half of a parallel sweep, for some factors. It returns the residual."""
        memory = np.empty(4 * self.widest)
        cdef Room room = self.divided(memory)
        cdef Py_ssize_t factor, edge
        cdef real* fresh
        cdef real worst = 0
        with nogil:
            for factor in range(start, stop):
                self.send(factor, -1, &room)
                fresh = room.fresh
                for edge in range(self.scope_starts[factor], self.scope_starts[factor + 1]):
                    worst = larger(worst, self.store(edge, fresh, damping, room.joint))
                    fresh += self.size(edge)
        return worst

    def gather(self, Py_ssize_t start, Py_ssize_t stop):
        """The second half, for some variables. It returns one with no state left, or -1."""
        cdef real[::1] room = np.empty(self.widest)
        cdef Py_ssize_t variable, lost = -1
        with nogil:
            for variable in range(start, stop):
                lost = lost if self.believe(variable, NULL, 1, &room[0]) else variable
        return lost

    def hold(self, const real[::1] anchor, const real[::1] shares):
        """Make the beliefs those that `visit` would leave with these messages."""
        require_shapes(anchor.shape[0] == self.beliefs.shape[0])
        cdef real[::1] room = np.empty(self.widest)
        cdef Py_ssize_t variable
        for variable in range(self.offsets.shape[0] - 1):
            self.believe(variable, &anchor[0], shares[variable], &room[0])

    cdef inline void foresee(self, Py_ssize_t i) noexcept nogil:
        """Ask early for what later edges need. Each index is fetched before what it leads to."""
        if i + 24 >= self.incident.shape[0]:
            return
        cdef Py_ssize_t far = self.incident[i + 24], mid = self.incident[i + 16]
        cdef Py_ssize_t near = self.factor_of[self.incident[i + 8]]
        __builtin_prefetch(&self.factor_of[far])
        __builtin_prefetch(&self.edge_offsets[far])
        __builtin_prefetch(&self.scope[far])
        __builtin_prefetch(&self.messages[self.edge_offsets[mid]])
        __builtin_prefetch(&self.scope_starts[self.factor_of[mid]])
        __builtin_prefetch(&self.table_starts[self.factor_of[mid]])
        __builtin_prefetch(&self.logs[self.table_starts[near]])

    def visit(self, real damping, const real[::1] anchor=None, const real[::1] shares=None):
        """A sequential sweep over the variables: its residual, and what `gather` returns."""
        memory = np.empty(4 * self.widest)
        cdef Room room = self.divided(memory)
        cdef Py_ssize_t variable, i, edge, factor, lost = -1
        cdef real* fresh
        cdef real worst = 0
        cdef const real* held = NULL
        if anchor is not None:
            require_shapes(anchor.shape[0] == self.beliefs.shape[0])
            held = &anchor[0]
        with nogil:
            for variable in range(self.offsets.shape[0] - 1):
                for i in range(self.incident_starts[variable], self.incident_starts[variable + 1]):
                    self.foresee(i)
                    edge = self.incident[i]
                    factor = self.factor_of[edge]
                    self.send(factor, edge, &room)
                    fresh = room.fresh + self.edge_offsets[edge]
                    fresh -= self.edge_offsets[self.scope_starts[factor]]
                    worst = larger(worst, self.store(edge, fresh, damping, room.joint))
                if not self.believe(variable, held, shares[variable] if held else 1, room.joint):
                    lost = variable
                    break
        return worst, lost

    def free_energy(self):
        """Bethe's, if the factors' beliefs agree with the variables'."""
        memory = np.empty(4 * self.widest)
        cdef Room room = self.divided(memory)
        cdef Py_ssize_t factor, edge, x, n = self.beliefs.shape[0]
        cdef const real[::1] masses = np.exp(self.beliefs)
        cdef real[::1] terms = np.zeros(self.table_starts.shape[0] + n)
        cdef const real* own
        with nogil:
            for x in range(n):
                terms[x] = weighted(masses[x], self.beliefs[x] - self.unary[x])
            for factor in range(self.table_starts.shape[0]):
                edge = self.scope_starts[factor]
                self.send(factor, edge, &room)
                for x in range(self.size(edge)):
                    room.fresh[x] += room.cavities[x]
                terms[n + factor] = -log_sum(room.fresh, self.size(edge), room.joint)
                for edge in range(edge, self.scope_starts[factor + 1]):
                    own = &masses[self.offsets[self.scope[edge]]]
                    for x in range(self.size(edge)):
                        terms[n + factor] -= weighted(
                            own[x], self.messages[self.edge_offsets[edge] + x]
                        )
        return float(np.sum(terms))


cdef inline void both_products(
    const real* table, Py_ssize_t m, Py_ssize_t n, const real* masses, real* sums
) noexcept nogil:
    """table @ second and first @ table, where `masses` is first and then second."""
    cdef real[8] across, down
    cdef Py_ssize_t x, y, i, whole = n - n % 8
    cdef Stream ahead = Stream(<size_t>(table + 2 * m * n), sizeof(real))
    fill(sums, m + n, 0)
    for y in range(0, whole, 8):
        fill(down, 8, 0)
        for x in range(m):
            for i in range(8):
                down[i] += masses[x] * table[x * n + y + i]
        memcpy(sums + m + y, down, sizeof(down))
    for x in range(m if whole else 0):
        fill(across, 8, 0)
        prefetch(&ahead, n)
        for y in range(0, whole, 8):
            for i in range(8):
                across[i] += masses[m + y + i] * table[x * n + y + i]
        for i in range(4):
            across[i] += across[4 + i]
        sums[x] = (across[0] + across[2]) + (across[1] + across[3])
    for y in range(whole, n):
        for x in range(m):
            sums[x] += masses[m + y] * table[x * n + y]
            sums[m + y] += masses[x] * table[x * n + y]


cdef inline real slice_sum(
    const real* table, Py_ssize_t count, Py_ssize_t n, Py_ssize_t inner, Py_ssize_t x
) noexcept nogil:
    """The sum of table[:, x, :], where its shape is (count/(n inner), n, inner)."""
    cdef Py_ssize_t i, start = x * inner
    cdef real total = 0
    while start < count:
        for i in range(inner):
            total += table[start + i]
        start += n * inner
    return total


cdef real slice_log_sum(
    const real* table, Py_ssize_t count, Py_ssize_t n, Py_ssize_t inner, Py_ssize_t x, Rule rule
) noexcept nogil:
    cdef Py_ssize_t i, start = x * inner
    cdef real total = -INFINITY
    while start < count:
        for i in range(inner):
            total = combined(total, table[start + i], rule)
        start += n * inner
    return total
