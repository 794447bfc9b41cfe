# What the driver of iterations remembers of their steps.


@cython.final
cdef class Secants:
    """How the last few points of an iteration, and their moves, changed.

    A move is `weights` times a step. Rows of `points` and `moves` share a factor that gives the
    latter length 1, and the newest overwrites the oldest. `gram` is moves @ moves.T.
    """

    cdef readonly ndarray points, moves, gram, move
    cdef readonly Py_ssize_t count
    cdef readonly real length, size  # of the last move, and of the last weighted point
    cdef real[:, ::1] vectors
    cdef real* weights
    cdef real* point
    cdef real* reach  # the largest that each coordinate has been
    cdef real* spare
    cdef Py_ssize_t n, memory
    cdef bint has_moved

    def __init__(self, Py_ssize_t n, weights, Py_ssize_t memory):
        require_shapes(n >= 0 and memory > 0)
        self.n, self.memory, self.count, self.has_moved = n, memory, 0, False
        self.points, self.moves = np.empty((2, memory, n))
        self.gram, self.move = np.zeros((memory, memory)), np.zeros(n)
        self.vectors = vectors = np.zeros((4, n + 1))
        vectors[0, :n] = weights
        self.weights, self.point = &self.vectors[0, 0], &self.vectors[1, 0]
        self.reach, self.spare = &self.vectors[2, 0], &self.vectors[3, 0]

    cdef real* row(self, ndarray table, Py_ssize_t number) noexcept:
        return <real*>PyArray_DATA(table) + number % self.memory * self.n

    cdef real weighted_norm(self, const real* x) noexcept:
        cdef Py_ssize_t i
        for i in range(self.n):
            self.spare[i] = self.weights[i] * x[i]
        return sqrt(dot_product(self.spare, self.spare, self.n))

    cdef real keep(self, const real* end, real scale) noexcept:
        """The secant whose change of move is in `spare`."""
        cdef real* points = self.row(self.points, self.count)
        cdef real* moves = self.row(self.moves, self.count)
        cdef real* gram = <real*>PyArray_DATA(self.gram)
        cdef Py_ssize_t i, own = self.count % self.memory
        for i in range(self.n):
            points[i], moves[i] = (end[i] - self.point[i]) * scale, self.spare[i] * scale
        self.count += 1
        for i in range(min(self.count, self.memory)):
            gram[own * self.memory + i] = dot_product(self.row(self.moves, i), moves, self.n)
            gram[i * self.memory + own] = gram[own * self.memory + i]
        return 1 + self.weighted_norm(points)

    def add(self, const real[::1] start, const real[::1] end):
        """Take in a finite step. It gives how many moves long the way may be, or 0 if unknown."""
        require_shapes(start.shape[0] == end.shape[0] == self.n)
        cdef real* move = <real*>PyArray_DATA(self.move)
        cdef real change, gain = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            self.spare[i], move[i] = move[i], self.weights[i] * (end[i] - start[i])
            self.reach[i] = larger(self.reach[i], larger(fabs(start[i]), fabs(end[i])))
        for i in range(self.n):
            self.spare[i] = move[i] - self.spare[i]
        change = sqrt(dot_product(self.spare, self.spare, self.n))
        if self.has_moved and 0 < change < INFINITY:
            gain = self.keep(&end[0], 1 / change)
        memcpy(self.point, &end[0], self.n * sizeof(real))
        self.length = sqrt(dot_product(move, move, self.n))
        self.size, self.has_moved = self.weighted_norm(self.point), True
        return gain

    def left(self, real gain, real rounding):
        """The farthest that a coordinate has to go, over its reach. Moves of `rounding` are none.

        That is its move times `gain`, or times its own gain along the last secant if that is more.
        """
        cdef const real* move = <real*>PyArray_DATA(self.move)
        cdef const real* points = self.row(self.points, max(self.count - 1, 0))
        cdef const real* moves = self.row(self.moves, max(self.count - 1, 0))
        cdef real step, own
        cdef Py_ssize_t i
        for i in range(self.n):
            step, own = fabs(move[i]) / self.reach[i], fabs(points[i] / moves[i])
            self.spare[i] = step * (own if self.count and own > gain else gain)
            self.spare[i] = self.spare[i] if step > rounding else 0
        return row_max(self.spare, self.n) if self.n else 0.0
