"""Positive-definite matrices, under the log-det and the von Neumann potential."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, OutsideDomain, Result
from infogeo.divergences._compiled import log_ratio
from infogeo.divergences.functions import itakura_saito_divergence, kl_divergence
from infogeo.manifolds._arguments import compute, count, refuse_unless
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import Potential, after_rounding


class OfMatrix(Potential):
    """A potential of a symmetric matrix, packed so that the dot product is the trace product."""

    def __init__(self, size: int) -> None:
        self.size, self.dim = size, size * (size + 1) // 2
        self.upper = np.triu_indices(size)
        self.factors = np.where(self.upper[0] == self.upper[1], 1, np.sqrt(2))

    def pack(self, matrices: Array) -> Array:
        return np.asarray(matrices[..., *self.upper] * self.factors)

    def unpack(self, x: Array) -> Array:
        matrices = np.empty((*x.shape[:-1], self.size, self.size))
        matrices[..., *self.upper] = matrices[..., *self.upper[::-1]] = x / self.factors
        return matrices

    def is_positive(self, x: Array) -> Array:
        finite = np.asarray(np.isfinite(x).all(axis=-1))
        matrices = self.unpack(np.where(finite[..., None], x, 0))
        try:
            np.linalg.cholesky(matrices)
        except np.linalg.LinAlgError:  # NumPy does not say which one failed
            units = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
            scaled = matrices / units[..., None] / units[..., None, :]
            least = np.linalg.eigvalsh(np.where(np.isfinite(scaled), scaled, 0))[..., 0]
            return np.asarray((least > 0) & (least > least.min()))
        return np.asarray(finite)


class NegativeLogDet(OfMatrix):
    """-log det(X); with a sign of -1, its conjugate, -log det(-X) - size."""

    def __init__(self, size: int, sign: int) -> None:
        super().__init__(size)
        self.sign = sign
        self.requirement = f"pack a {'positive' if sign > 0 else 'negative'}-definite matrix"

    def surely_contains(self, x: Array) -> Array:
        return self.is_positive(self.sign * x)

    def _root(self, x: Array) -> Array:
        try:
            return np.asarray(np.linalg.cholesky(self.unpack(self.sign * x)))
        except np.linalg.LinAlgError:
            raise OutsideDomain from None

    def _inverse(self, x: Array) -> Array:
        inverse_root = np.linalg.inv(self._root(x))
        return np.asarray(inverse_root.mT @ inverse_root)

    def value(self, x: Array) -> Array:
        log_det = 2 * np.log(np.diagonal(self._root(x), axis1=-2, axis2=-1)).sum(axis=-1)
        return np.asarray(-log_det - (self.size if self.sign < 0 else 0))

    def gradient(self, x: Array) -> Array:
        return -self.sign * self.pack(self._inverse(x))

    def hessian_times(self, x: Array, v: Array) -> Array:
        inverse = self._inverse(x)
        return self.pack(inverse @ self.unpack(v) @ inverse)

    def dual_transport(self, conjugate: Potential, x: Array, y: Array, v: Array) -> Array:
        ratio = np.linalg.solve(self.unpack(x), self.unpack(y))
        return self.pack(ratio.mT @ self.unpack(v) @ ratio)

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        # With triangular roots, tr(Y⁻¹X) - log det(Y⁻¹X) - size is a sum of non-negative terms.
        roots = self._root(x), self._root(y)
        p, q = [np.diagonal(root, axis1=-2, axis2=-1) ** 2 for root in roots]
        below = np.tril(np.linalg.solve(roots[1], roots[0]), -1)
        total = itakura_saito_divergence(p, q, -1) + np.sum(below**2, axis=(-2, -1))
        return after_rounding(np.asarray(total), self.size)


class Spectral(OfMatrix):
    """The trace of a function of the matrix, whose divergence is KL between spectra."""

    @abstractmethod
    def slope(self, values: Array) -> Array: ...

    @abstractmethod
    def secant(self, a: Array, b: Array) -> Array:
        """(slope(a) - slope(b))/(a - b) for a >= b, with its limit at a = b."""

    @abstractmethod
    def terms(self, a: Array, b: Array) -> tuple[Array, Array]:
        """The divergence between two eigenvalues, and the size of its arguments."""

    @abstractmethod
    def allows(self, values: Array) -> Array: ...

    def surely_contains(self, x: Array) -> Array:
        finite = self.contains(x)
        values = np.linalg.eigh(self.unpack(np.where(finite[..., None], x, 0)))[0]
        return np.asarray(finite & self.allows(values).all(axis=-1))

    def _spectrum(self, x: Array) -> tuple[Array, Array]:
        values, basis = np.linalg.eigh(self.unpack(x))
        if not self.allows(values).all():
            raise OutsideDomain
        return values, basis

    def gradient(self, x: Array) -> Array:
        values, basis = self._spectrum(x)
        return self.pack((basis * self.slope(values)[..., None, :]) @ basis.mT)

    def hessian_times(self, x: Array, v: Array) -> Array:
        values, basis = self._spectrum(x)
        pairs = values[..., :, None], values[..., None, :]
        turned = basis.mT @ self.unpack(v) @ basis
        secants = self.secant(np.maximum(*pairs), np.minimum(*pairs))
        return self.pack(basis @ (secants * turned) @ basis.mT)

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        (a, first_basis), (b, second_basis) = self._spectrum(x), self._spectrum(y)
        terms, sizes = self.terms(a[..., :, None], b[..., None, :])
        total = np.sum((first_basis.mT @ second_basis) ** 2 * terms, axis=(-2, -1))
        return after_rounding(np.asarray(total), self.size * sizes.sum(axis=(-2, -1)))


class MatrixEntropy(Spectral):
    requirement = "pack a positive-definite matrix"

    def allows(self, values: Array) -> Array:
        return values > 0

    def value(self, x: Array) -> Array:
        values = self._spectrum(x)[0]
        return np.asarray(np.sum(values * (np.log(values) - 1), axis=-1))

    def slope(self, values: Array) -> Array:
        return np.asarray(np.log(values))

    def secant(self, a: Array, b: Array) -> Array:
        return np.where(a == b, 1 / a, log_ratio(a, b, "first") / (a - b))

    def terms(self, a: Array, b: Array) -> tuple[Array, Array]:
        return kl_divergence(a, b, ()), b


class TraceExp(Spectral):
    requirement = "pack a matrix whose exponential neither overflows nor underflows"

    def allows(self, values: Array) -> Array:
        return np.asarray(np.abs(values) < 709)

    def value(self, x: Array) -> Array:
        return np.asarray(np.exp(self._spectrum(x)[0]).sum(axis=-1))

    def slope(self, values: Array) -> Array:
        return np.asarray(np.exp(values))

    def secant(self, a: Array, b: Array) -> Array:
        return np.asarray(np.exp(a) * np.where(a == b, 1, np.expm1(b - a) / (b - a)))

    def terms(self, a: Array, b: Array) -> tuple[Array, Array]:
        return kl_divergence(np.exp(b), np.exp(a), ()), np.exp(b)


class _Matrices(BregmanManifold):
    primal: OfMatrix

    def pack(self, matrix: ArrayLike) -> Result:
        """The coordinates of symmetric matrices: the upper triangle, off-diagonals times √2."""

        def checked(matrices: Array) -> Array:
            roots = np.sqrt(np.abs(matrices).max(axis=-1))
            skew = np.abs(matrices - matrices.mT) / roots[..., None] / roots[..., None, :]
            refuse_unless(~(skew > 1e-5).any(axis=(-2, -1)), matrices, "matrix", "be symmetric")
            return self.primal.pack(matrices / 2 + matrices.mT / 2)

        return compute(checked, matrix=(matrix, (self.primal.size,) * 2))

    def unpack(self, coordinates: ArrayLike) -> Result:
        """The symmetric matrices that θ, η or a tangent vector stand for."""
        return compute(self.primal.unpack, coordinates=(coordinates, (self.dim,)))


class LogDet(_Matrices):
    """Positive-definite matrices P with F = -log det P. θ packs P, and η packs -P⁻¹.

    B(P : Q) = tr(Q⁻¹P) - log det(Q⁻¹P) - size, twice the KL between centred normals with the
    covariances P and Q. θ is the m-flat system.

    Examples
    --------
    >>> M = ig.manifolds.LogDet(2)
    >>> M.unpack(M.to_expectation(M.pack([[1, 1], [1, 2]])))
    array([[-2.,  1.],
           [ 1., -1.]])
    """

    def __init__(self, size: int) -> None:
        size = count(size, "size")
        super().__init__(NegativeLogDet(size, 1), NegativeLogDet(size, -1), e_flat="expectation")


class VonNeumann(_Matrices):
    """Positive-definite matrices P with F = tr(P log P - P). θ packs P, and η packs log P.

    B(P : Q) = tr(P log P - P log Q - P + Q), the quantum relative entropy. θ is the m-flat system.
    """

    def __init__(self, size: int) -> None:
        size = count(size, "size")
        super().__init__(MatrixEntropy(size), TraceExp(size), e_flat="expectation")
