# Mean field: each variable in turn believes the expected logarithms of its factors.

@cython.final
cdef class MeanField:
    """`logs` are the layout's tables, in which a penalty may stand for log 0."""

    cdef const int64_t[::1] offsets, scope_starts, table_starts, incident_starts
    cdef const int32_t[::1] scope, incident, factor_of
    cdef const real[::1] logs, unary
    cdef real[::1] masses, joint, expected, former
    cdef real[::1] unrest  # how far each variable has moved, or its neighbours since it did
    cdef bint parity

    def __init__(self, layout, unary, logs):
        self.offsets, self.scope_starts = layout.offsets, layout.scope_starts
        self.scope, self.table_starts, self.logs = layout.scope, layout.table_starts, logs
        self.incident_starts, self.incident = layout.incidence
        self.factor_of, self.unary, self.parity = layout.factor_of, unary, layout.parity
        self.masses, self.unrest = np.empty(len(unary)), np.empty(len(layout.sizes))
        self.joint, self.expected, self.former = np.empty((3, layout.widest))
        require_shapes(len(unary) == len(layout.unary) and len(logs) == len(layout.logs))

    cdef inline Py_ssize_t size(self, Py_ssize_t variable) noexcept nogil:
        return self.offsets[variable + 1] - self.offsets[variable]

    cdef inline void expect(self, Py_ssize_t edge) noexcept nogil:
        """The mean logarithm of the edge's factor, for each state of its variable."""
        cdef Py_ssize_t other, factor = self.factor_of[edge]
        cdef Py_ssize_t first = self.scope_starts[factor], stop = self.scope_starts[factor + 1]
        cdef const real* table = &self.logs[self.table_starts[factor]]
        cdef const real* own
        cdef real even = 1, odd = 0
        if not self.parity:
            self.expect_table(table, first, stop, edge)
            return
        for other in range(first, stop - 1):
            own = &self.masses[2 * <Py_ssize_t>self.scope[other + (other >= edge)]]
            even, odd = even * own[1] + odd * own[0], even * own[0] + odd * own[1]
        self.expected[0] = even * table[1] + odd * table[0]
        self.expected[1] = even * table[0] + odd * table[1]

    cdef void expect_table(
        self, const real* table, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t edge
    ) noexcept nogil:
        cdef Py_ssize_t other, x, i, variable, inner = 1, count = 1
        cdef real* joint = &self.joint[0]
        cdef real mass
        joint[0] = 1
        for other in range(stop - 1, first - 1, -1):
            variable, inner = self.scope[other], count if other == edge else inner
            for x in range(self.size(variable) - 1, -1, -1):
                mass = 1 if other == edge else self.masses[self.offsets[variable] + x]
                for i in range(count):
                    joint[x * count + i] = joint[i] * mass
            count *= self.size(variable)
        for i in range(count):
            joint[i] = weighted(joint[i], table[i])
        for x in range(self.size(self.scope[edge])):
            self.expected[x] = slice_sum(joint, count, self.size(self.scope[edge]), inner, x)

    cdef inline void normalize(self, real* beliefs, Py_ssize_t variable) noexcept nogil:
        """In place, and as masses."""
        cdef Py_ssize_t x, n = self.size(variable)
        cdef real* belief = beliefs + self.offsets[variable]
        cdef real* masses = &self.masses[self.offsets[variable]]
        cdef real top = largest(belief, n)
        exponentiate(belief, n, top, masses)
        cdef real total = row_sum(masses, n), level = log(total)
        for x in range(n):
            belief[x], masses[x] = (belief[x] - top) - level, masses[x] / total

    cdef inline real update(self, real* beliefs, Py_ssize_t variable) noexcept nogil:
        """Returns the greatest change of the variable's masses."""
        cdef Py_ssize_t i, x, start = self.offsets[variable], n = self.size(variable)
        cdef real top, change = 0
        for x in range(n):
            beliefs[start + x], self.former[x] = self.unary[start + x], self.masses[start + x]
        for i in range(self.incident_starts[variable], self.incident_starts[variable + 1]):
            self.expect(self.incident[i])
            top = largest(&self.expected[0], n)  # it must not round the others away
            for x in range(n):
                beliefs[start + x] += self.expected[x] - top
        self.normalize(beliefs, variable)
        for x in range(n):
            change = larger(magnitude(self.masses[start + x] - self.former[x]), change)
        return change

    cdef inline void stir_neighbours(self, Py_ssize_t variable, real change) noexcept nogil:
        cdef Py_ssize_t i, other, factor
        for i in range(self.incident_starts[variable], self.incident_starts[variable + 1]):
            factor = self.factor_of[self.incident[i]]
            for other in range(self.scope_starts[factor], self.scope_starts[factor + 1]):
                self.unrest[self.scope[other]] += change

    cdef void settle(self, real* beliefs, real calm) noexcept nogil:
        """If few variables are restless, go on with those, for the price of a few sweeps.

        A large graph has slow spots somewhere, which would otherwise set the number of sweeps.
        """
        cdef Py_ssize_t variable, _round, before, restless = 0, count = self.unrest.shape[0]
        cdef Py_ssize_t budget = 3 * (count + self.incident.shape[0])
        cdef const int64_t* starts = &self.incident_starts[0]
        cdef real change
        for variable in range(count):
            restless += self.unrest[variable] > calm
        for _round in range(100 if 4 * restless < count else 0):
            before = budget
            for variable in range(count):
                if self.unrest[variable] > calm:
                    change = self.update(beliefs, variable)
                    if change > calm / 4:
                        self.stir_neighbours(variable, change)
                    self.unrest[variable] = 0
                    budget -= 1 + starts[variable + 1] - starts[variable]
            if not 0 < budget < before:
                return

    def sweep(self, real[::1] beliefs):
        """Update logarithms of beliefs, which need not come normalised."""
        require_shapes(beliefs.shape[0] == self.masses.shape[0])
        cdef Py_ssize_t variable
        cdef real most = 0
        with nogil:
            for variable in range(self.unrest.shape[0]):
                self.normalize(&beliefs[0], variable)
            for variable in range(self.unrest.shape[0]):
                self.unrest[variable] = self.update(&beliefs[0], variable)
                most = larger(self.unrest[variable], most)
            self.settle(&beliefs[0], most / 50)

    def free_energy(self, const real[::1] beliefs):
        require_shapes(beliefs.shape[0] == self.masses.shape[0])
        cdef Py_ssize_t factor, x, variable, n = beliefs.shape[0]
        cdef real[::1] terms = np.zeros(self.table_starts.shape[0] + n)
        with nogil:
            exponentiate(&beliefs[0], n, 0, &self.masses[0])
            for x in range(n):
                terms[x] = weighted(self.masses[x], beliefs[x] - self.unary[x])
            for factor in range(self.table_starts.shape[0]):
                self.expect(self.scope_starts[factor])
                variable = self.scope[self.scope_starts[factor]]
                for x in range(self.size(variable)):
                    terms[n + factor] -= weighted(
                        self.masses[self.offsets[variable] + x], self.expected[x]
                    )
        return float(np.sum(terms))
