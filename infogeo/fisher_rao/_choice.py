"""Which paths a family has, and those of families that are made from others."""

from typing import Any

import numpy as np

from infogeo import families as f
from infogeo._checks import Array
from infogeo.families.transformed import Transformed
from infogeo.fisher_rao import _hyperbolic, _paths
from infogeo.fisher_rao._chains import ChainPaths
from infogeo.fisher_rao._charts import dimension
from infogeo.fisher_rao._dirichlet import DirichletPaths
from infogeo.fisher_rao._gamma import GammaPaths
from infogeo.fisher_rao._lift import NormalPaths
from infogeo.fisher_rao._paths import Paths, norm


def _kind(members: Any) -> Any:
    return next((_KINDS[base] for base in type(members).__mro__ if base in _KINDS), ChainPaths)


def paths_between(p: Any, q: Any) -> Paths:
    return _kind(p)(p, q)


def cost_of_a_path(blank: Any) -> int:
    """Roughly, in numbers held."""
    kind, dim = _kind(blank), dimension(blank)
    if kind is _Borrowed:
        return cost_of_a_path(blank._base)
    if kind is _Product:
        return sum(map(cost_of_a_path, blank._factors))
    if kind is _Power:
        return blank.dim * cost_of_a_path(blank._copies)
    matrices = {ChainPaths: 64, DirichletPaths: 128, GammaPaths: 32, NormalPaths: 2}
    return matrices[kind] * dim**2 if kind in matrices else dim


class _Borrowed(Paths):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.base = paths_between(p._base._flat(p.batch_shape), q._base._flat(q.batch_shape))

    def lengths(self) -> Array:
        return self.base.lengths()

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._from_base(self.base.at(pairs, t))

    def velocities(self) -> Array:
        return self.base.velocities()


class _Product(Paths):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.factors = list(map(paths_between, p._factors, q._factors, strict=True))

    def lengths(self) -> Array:
        return norm(*[factor.lengths()[:, None] for factor in self.factors])

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._of([factor.at(pairs, t) for factor in self.factors])

    def velocities(self) -> Array:
        return np.hstack([factor.velocities() for factor in self.factors])


class _Power(Paths):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.shape = p._copies.batch_shape
        self.copies = paths_between(p._copies._flat(self.shape), q._copies._flat(self.shape))

    def lengths(self) -> Array:
        return norm(self.copies.lengths().reshape(self.shape))

    def at(self, pairs: Array, t: Array) -> Any:
        places = pairs[:, None] * self.shape[1] + np.arange(self.shape[1])
        found = self.copies.at(places.ravel(), np.repeat(t, self.shape[1]))
        return self.p._of(found[np.arange(places.size).reshape(places.shape)])

    def velocities(self) -> Array:
        return self.copies.velocities().reshape(self.shape[0], -1)


_KINDS: dict[type, Any] = {
    f.Poisson: _paths.PoissonPaths,
    f.Exponential: _paths.ExponentialPaths,
    f.Weibull: _paths.WeibullPaths,
    f.NormalMean: _paths.NormalMeanPaths,
    f.NegativeBinomial: _paths.NegativeBinomialPaths,
    f.Binomial: _paths.BinomialPaths,
    f.Categorical: _paths.SpherePaths,
    f.Multinomial: _paths.SpherePaths,
    f.IsotropicNormal: _hyperbolic.IsotropicPaths,
    f.InverseGaussian: _hyperbolic.InverseGaussianPaths,
    f.Cauchy: _hyperbolic.CauchyPaths,
    f.Dirichlet: DirichletPaths,
    f.Gamma: GammaPaths,
    f.MultivariateNormal: NormalPaths,
    f.Independent: _Product,
    f.Repeated: _Power,
    Transformed: _Borrowed,
}
