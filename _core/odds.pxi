# Sum-product with messages and beliefs as odds: no logarithm, and nothing that cancels.
# A spin is up for the bit 0, so a parity check is a clique with a great coupling. In a model of
# tables each state of each variable has odds of its own, and is handled here as a spin is.

cdef enum:
    CLIQUES = 64  # at a time


cdef inline real saturated(real odds) noexcept nogil:
    return smaller(larger(odds, 1e-217), 1e217)


cdef inline real replace(real* message, real fresh) noexcept nogil:
    """Returns the tanh of half the change in the log-odds."""
    cdef real old = message[0]
    message[0] = fresh
    return magnitude(fresh - old) / (fresh + old)


cdef inline void send_pairs(
    const real* strengths, const real* heard, real* messages, real* worst
) noexcept nogil:
    cdef real first, second
    cdef Py_ssize_t i, j
    for i in range(CLIQUES):
        j = CLIQUES + i
        first = (strengths[i] * heard[j] + messages[j]) / (heard[j] + strengths[i] * messages[j])
        second = (strengths[i] * heard[i] + messages[i]) / (heard[i] + strengths[i] * messages[i])
        worst[i] = larger(
            worst[i], larger(replace(messages + i, first), replace(messages + j, second))
        )


cdef inline void send_cliques(
    const real* strengths, real* heard, real* messages, real* worst, Py_ssize_t order, real* room
) noexcept nogil:
    """The odds of an even product, folded forwards from the coupling and then backwards."""
    cdef real[CLIQUES] even, odd
    cdef real* evens = room
    cdef real* odds = room + order * CLIQUES
    cdef real* downs = room + 2 * order * CLIQUES
    cdef real up, down, inverse, fresh
    cdef Py_ssize_t i, j, position
    for i in range(CLIQUES):
        even[i], odd[i] = strengths[i], 1
    for position in range(order):
        j = position * CLIQUES
        for i in range(CLIQUES):
            inverse = 1 / (heard[j + i] + messages[j + i])
            up, down = heard[j + i] * inverse, messages[j + i] * inverse
            evens[j + i], odds[j + i], heard[j + i], downs[j + i] = even[i], odd[i], up, down
            even[i], odd[i] = even[i] * up + odd[i] * down, even[i] * down + odd[i] * up
    for i in range(CLIQUES):
        even[i], odd[i] = 1, 0
    for position in range(order - 1, -1, -1):
        j = position * CLIQUES
        for i in range(CLIQUES):
            fresh = (evens[j + i] * even[i] + odds[j + i] * odd[i]) / (
                evens[j + i] * odd[i] + odds[j + i] * even[i]
            )
            up, down = heard[j + i], downs[j + i]
            even[i], odd[i] = even[i] * up + odd[i] * down, even[i] * down + odd[i] * up
            worst[i] = larger(worst[i], replace(messages + j + i, fresh))


cdef inline void send_tables(
    const real* tables, real* heard, real* messages, real* worst, Py_ssize_t m, Py_ssize_t n,
    real* sums,
) noexcept nogil:
    """Each message is divided by that to its variable's first state."""
    cdef real[CLIQUES] own, total, scale
    cdef Stream ahead = Stream(<size_t>tables + 16384, sizeof(real))
    cdef Stream next_block = Stream(<size_t>(messages + (m + n) * CLIQUES), sizeof(real))
    cdef Py_ssize_t i, j, x, y
    for i in range((m + n) * CLIQUES):
        heard[i], sums[i] = heard[i] / messages[i], 0
    for x in range(m):
        for i in range(CLIQUES):
            own[i], total[i] = heard[x * CLIQUES + i], 0
        for y in range(m, m + n):
            j = y * CLIQUES
            prefetch(&ahead, CLIQUES)
            for i in range(CLIQUES):
                total[i] += tables[i] * heard[j + i]
                sums[j + i] += tables[i] * own[i]
            tables += CLIQUES
        memcpy(sums + x * CLIQUES, total, sizeof(total))
    for x in range(m + n):
        j = x * CLIQUES
        prefetch(&next_block, CLIQUES)
        if x == 0 or x == m:
            for i in range(CLIQUES):
                scale[i] = 1 / sums[j + i]
        for i in range(CLIQUES):
            worst[i] = larger(worst[i], replace(messages + j + i, sums[j + i] * scale[i]))


cdef inline void damp(real* messages, const real* old, Py_ssize_t n, real damping) noexcept nogil:
    cdef Py_ssize_t i
    if damping == 0.5:
        for i in range(n):
            messages[i] = sqrt(old[i] * messages[i])
    else:
        for i in range(n):
            messages[i] *= wide.exponential(damping * log_of(widened(old[i] / messages[i])))


@cython.final
cdef class Odds:
    """Cliques come in blocks of one order. A block's edges run over its cliques, then positions."""

    cdef const int64_t[::1] block_starts, incident_starts
    cdef const int32_t[::1] scope, visits, incident
    cdef const real[::1] strengths
    cdef const int64_t[:, ::1] tables  # for each block: its tables' rows or 0, and where they are
    cdef Py_ssize_t longest, spins, blocks

    def __init__(self, blocks):
        self.block_starts, self.scope, self.visits = blocks.starts, blocks.scope, blocks.visits
        self.incident_starts, self.incident = blocks.incident_starts, blocks.incident
        self.strengths, self.tables = blocks.strengths, blocks.tables
        self.longest = np.diff(blocks.starts).max(initial=1)
        # A last spin, which is always up, fills the spare cliques of a block.
        self.spins, self.blocks = len(blocks.visits), len(blocks.starts) - 1

    cdef real send_blocks(
        self, Py_ssize_t start, Py_ssize_t stop, const real* beliefs, real* messages, real damping,
        real* room,
    ) noexcept nogil:
        cdef real[CLIQUES] worst
        cdef real* heard = room
        cdef real* old = room + self.longest
        cdef real* own
        cdef real* spare = old + self.longest
        cdef const real* strengths
        cdef const int32_t* scope
        cdef Py_ssize_t block, i, j, n, rows
        fill(worst, CLIQUES, 0)
        for block in range(start, stop):
            j, rows = self.block_starts[block], self.tables[block, 0]
            strengths = &self.strengths[self.tables[block, 1]]
            n, own, scope = self.block_starts[block + 1] - j, messages + j, &self.scope[j]
            for i in range(n):
                heard[i] = beliefs[scope[i]]
            if damping:
                memcpy(old, own, n * sizeof(real))
            if rows:
                send_tables(strengths, heard, own, worst, rows, n // CLIQUES - rows, spare)
            elif n == 2 * CLIQUES:
                send_pairs(strengths, heard, own, worst)
            else:
                send_cliques(strengths, heard, own, worst, n // CLIQUES, spare)
            if damping:
                damp(own, old, n, damping)
        return largest(worst, CLIQUES)

    cdef void believe(
        self, Py_ssize_t start, Py_ssize_t stop, const real* fields, const real* messages,
        real* beliefs, bint bounded,
    ) noexcept nogil:
        """Unless the product is known to be bounded, it saturates as it goes."""
        cdef Py_ssize_t turn, spin, i
        cdef const int32_t* visits = &self.visits[0]
        cdef const int64_t* starts = &self.incident_starts[0]
        cdef const int32_t* incident = &self.incident[0]
        cdef real odds
        for turn in range(start, stop):
            spin = visits[turn]
            odds = fields[spin]
            for i in range(starts[turn], starts[turn + 1]):
                odds = odds * messages[incident[i]]
                odds = odds if bounded else saturated(odds)
            beliefs[spin] = saturated(odds)

    def send_all(
        self, const real[::1] beliefs, real[::1] messages, real damping, Py_ssize_t start,
        Py_ssize_t stop,
    ):
        """The first half of a parallel sweep, for some blocks. It returns the residual."""
        cdef real[::1] room = np.empty(5 * self.longest)
        cdef real worst
        with nogil:
            worst = self.send_blocks(start, stop, &beliefs[0], &messages[0], damping, &room[0])
        return worst

    def gather(
        self, const real[::1] fields, const real[::1] messages, real[::1] beliefs,
        Py_ssize_t start, Py_ssize_t stop,
    ):
        with nogil:
            self.believe(start, stop, &fields[0], &messages[0], &beliefs[0], True)
        return -1

    cdef bint is_codeword(self, const real* beliefs) noexcept nogil:
        """A bit with even odds is undecided, and fails its checks."""
        cdef uint8_t[CLIQUES] odd
        cdef const int64_t* starts = &self.block_starts[0]
        cdef Py_ssize_t block, i, j, failed = 0
        for block in range(self.blocks):
            for i in range(CLIQUES):
                odd[i] = 0
            for j in range(starts[block] // CLIQUES, starts[block + 1] // CLIQUES):
                for i in range(CLIQUES):
                    odd[i] ^= beliefs[self.scope[j * CLIQUES + i]] < 1
            for i in range(CLIQUES):
                failed += odd[i]
            if failed:
                return False
        for i in range(self.spins):
            failed += beliefs[i] == 1
        return not failed

    def decode(self, real[:, ::1] frames, Py_ssize_t most, int64_t[::1] sweeps, uint8_t[::1] done):
        """Replace each frame's odds by its beliefs, once they are a codeword or after `most`."""
        require_shapes(frames.shape[1] == self.spins)
        require_shapes(sweeps.shape[0] == done.shape[0] == frames.shape[0])
        cdef real[::1] room = np.empty(5 * self.longest), beliefs = np.full(self.spins + 1, 1e217)
        cdef real[::1] messages = np.empty(self.scope.shape[0] + 1)
        cdef Py_ssize_t frame, size = self.spins * sizeof(real)
        with nogil:
            for frame in range(frames.shape[0]):
                fill(&messages[0], messages.shape[0], 1)
                memcpy(&beliefs[0], &frames[frame, 0], size)
                sweeps[frame], done[frame] = 0, self.is_codeword(&beliefs[0])
                while sweeps[frame] < most and not done[frame]:
                    self.send_blocks(0, self.blocks, &beliefs[0], &messages[0], 0, &room[0])
                    self.believe(0, self.spins, &frames[frame, 0], &messages[0], &beliefs[0], False)
                    sweeps[frame], done[frame] = sweeps[frame] + 1, self.is_codeword(&beliefs[0])
                    if sweeps[frame] % 1024 == 0:
                        with gil:
                            PyErr_CheckSignals()
                memcpy(&frames[frame, 0], &beliefs[0], size)
