"""Positive-definite matrices, under the log-det and the von Neumann potential."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from infogeo import _matrices
from infogeo._checks import Array, OutsideDomain, Result, count, refuse_unless
from infogeo._matrices import pack, unpack
from infogeo.divergences._compiled import log_ratio
from infogeo.divergences.functions import kl_divergence
from infogeo.manifolds._arguments import compute
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import Potential, after_rounding


class OfMatrix(Potential):
    """A potential of a symmetric matrix, packed so that the dot product is the trace product."""

    def __init__(self, size: int) -> None:
        self.size, self.dim = size, size * (size + 1) // 2


class NegativeLogDet(OfMatrix):
    """-log det(X); with a sign of -1, its conjugate, -log det(-X) - size."""

    def __init__(self, size: int, sign: int) -> None:
        super().__init__(size)
        self.sign = sign
        self.requirement = f"pack a {'positive' if sign > 0 else 'negative'}-definite matrix"

    def surely_contains(self, x: Array) -> Array:
        return _matrices.is_root(_matrices.cholesky(unpack(x, self.sign)))

    def _root(self, x: Array) -> Array:
        root = _matrices.cholesky(unpack(x, self.sign))
        if not _matrices.is_root(root).all():
            raise OutsideDomain
        return root

    def value(self, x: Array) -> Array:
        return -_matrices.log_det(self._root(x)) - (self.size if self.sign < 0 else 0)

    def gradient(self, x: Array) -> Array:
        return pack(_matrices.inverse(self._root(x)), -self.sign)

    def hessian_times(self, x: Array, v: Array) -> Array:
        root = self._root(x)
        return pack(_matrices.solve(root, _matrices.solve(root, unpack(v)).mT))

    def dual_transport(self, conjugate: Potential, x: Array, y: Array, v: Array) -> Array:
        ratio = _matrices.solve(self._root(x), unpack(y))
        return pack(ratio.mT @ unpack(v) @ ratio)

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        return after_rounding(_matrices.root_divergence(self._root(x), self._root(y)), self.size)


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
        values = np.linalg.eigh(unpack(np.where(finite[..., None], x, 0)))[0]
        return np.asarray(finite & self.allows(values).all(axis=-1))

    def _spectrum(self, x: Array) -> tuple[Array, Array]:
        values, basis = np.linalg.eigh(unpack(x))
        if not self.allows(values).all():
            raise OutsideDomain
        return values, basis

    def gradient(self, x: Array) -> Array:
        values, basis = self._spectrum(x)
        return pack((basis * self.slope(values)[..., None, :]) @ basis.mT)

    def hessian_times(self, x: Array, v: Array) -> Array:
        values, basis = self._spectrum(x)
        pairs = values[..., :, None], values[..., None, :]
        turned = basis.mT @ unpack(v) @ basis
        secants = self.secant(np.maximum(*pairs), np.minimum(*pairs))
        return pack(basis @ (secants * turned) @ basis.mT)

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
            return pack(_matrices.symmetrized(matrices))

        return compute(checked, matrix=(matrix, (self.primal.size,) * 2))

    def unpack(self, coordinates: ArrayLike) -> Result:
        """The symmetric matrices that θ, η or a tangent vector stand for."""
        return compute(unpack, coordinates=(coordinates, (self.dim,)))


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
