"""Shortest paths between two batches of members, pair by pair, where they have closed forms."""

from abc import ABC, abstractmethod
from functools import cached_property, reduce
from typing import Any

import numpy as np

from infogeo._checks import Array
from infogeo.divergences._compiled import log_ratio
from infogeo.divergences.functions import squared_hellinger
from infogeo.families.exponential import stacked
from infogeo.fisher_rao._charts import coordinates


class Paths(ABC):
    """Both batches lie along one axis."""

    def __init__(self, p: Any, q: Any) -> None:
        self.p, self.q = p, q

    @abstractmethod
    def lengths(self) -> Array: ...

    @abstractmethod
    def at(self, pairs: Array, t: Array) -> Any:
        """For each i, the member a fraction t[i] of the way along the path numbered pairs[i].

        It may be called many times, so what is costly to find is kept.
        """

    def velocities(self) -> Array:
        """At the start. This form is for a family of one parameter."""
        sign = np.sign(coordinates(self.q) - coordinates(self.p))
        return sign * self.lengths()[:, None] / np.sqrt(self.p._fisher()[..., 0])


def over(numerator: Array, denominator: Array, limit: float = 0) -> Array:
    return np.where(denominator == 0, limit, numerator / denominator)


def norm(*parts: Array) -> Array:
    """Of the rows of matrices set side by side. Only those whose squares fail pay for hypot."""
    squares = reduce(np.add, [np.einsum("ij,ij->i", part, part) for part in parts])
    lengths = np.sqrt(squares)
    if (failed := (squares < 1e-280) | (squares == np.inf)).any():
        lengths[failed] = np.hypot.reduce(np.hstack([part[failed] for part in parts]), axis=1)
    return lengths


def root_gap(a: Array, b: Array) -> Array:
    """√b - √a"""
    return over(b - a, np.sqrt(a) + np.sqrt(b))


def linear(ends: list[Array], pairs: Array, t: Array) -> Array:
    return (1 - t) * ends[0][pairs] + t * ends[1][pairs]


class PoissonPaths(Paths):
    def lengths(self) -> Array:
        return 2 * np.abs(root_gap(self.p.rate, self.q.rate))

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._with(rate=linear([self.p.rate**0.5, self.q.rate**0.5], pairs, t) ** 2)


class ExponentialPaths(Paths):
    def lengths(self) -> Array:
        return np.abs(log_ratio(self.p.rate, self.q.rate, "first"))

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._with(rate=self.p.rate[pairs] ** (1 - t) * self.q.rate[pairs] ** t)


class WeibullPaths(Paths):
    """An exponential's, but in the scale, whose power overflows on ordinary members."""

    def lengths(self) -> Array:
        return self.p.shape * np.abs(log_ratio(self.p.scale, self.q.scale, "first"))

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._with(scale=self.p.scale[pairs] ** (1 - t) * self.q.scale[pairs] ** t)


class NormalMeanPaths(Paths):
    def lengths(self) -> Array:
        return np.abs(self.q.mean - self.p.mean) / np.sqrt(self.p.variance)

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._with(mean=linear([self.p.mean, self.q.mean], pairs, t))


class NegativeBinomialPaths(Paths):
    def lengths(self) -> Array:
        a, b = self.p.probability, self.q.probability
        gap = over(np.abs(b - a), np.sqrt(1 - a) + np.sqrt(1 - b)) / np.sqrt(a) / np.sqrt(b)
        return 2 * np.sqrt(self.p.n) * np.arcsinh(gap)

    def at(self, pairs: Array, t: Array) -> Any:
        ends = [np.arcsinh(np.sqrt((1 - m.probability) / m.probability)) for m in (self.p, self.q)]
        return self.p._with(probability=np.cosh(linear(ends, pairs, t)) ** -2)


class SpherePaths(Paths):
    """The roots of probabilities lie on a sphere."""

    def masses(self, members: Any) -> Array:
        return members.probabilities

    def member(self, masses: Array) -> Any:
        return self.p._with(probabilities=masses)

    def gaps(self) -> Array:
        return root_gap(self.masses(self.p), self.masses(self.q))

    def chords(self) -> Array:
        return np.sqrt(squared_hellinger(self.masses(self.p), self.masses(self.q), axis=-1))

    @cached_property
    def angles(self) -> Array:
        return 2 * np.arcsin(self.chords()[:, None] / 2)

    def lengths(self) -> Array:
        return 2 * np.sqrt(self.p.n) * self.angles[:, 0]

    def at(self, pairs: Array, t: Array) -> Any:
        turns, ends = self.angles[pairs] / np.pi, [(1 - t[:, None], self.p), (t[:, None], self.q)]
        a, b = (np.sqrt(self.masses(m)).take(pairs, 0) * (s * np.sinc(s * turns)) for s, m in ends)
        a += b
        a /= norm(a)[:, None]
        return self.member(np.square(a, out=a))

    def velocities(self) -> Array:
        rises = self.gaps() / np.sqrt(self.masses(self.p))
        return 2 * (rises[:, 1:] - rises[:, :1]) / np.sinc(self.angles / np.pi)


class BinomialPaths(SpherePaths):
    def masses(self, members: Any) -> Array:
        return stacked(1 - members.probability, members.probability)

    def member(self, masses: Array) -> Any:
        return self.p._with(probability=masses[:, 1])

    def gaps(self) -> Array:
        step = np.outer(self.q.probability - self.p.probability, [-1, 1])
        return over(step, np.sqrt(self.masses(self.p)) + np.sqrt(self.masses(self.q)))

    def chords(self) -> Array:
        return norm(self.gaps())  # 1 - probability has lost the digits of a small step
