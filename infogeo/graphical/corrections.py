"""Corrections to the means of spins at a fixed point of belief propagation."""

import numpy as np
from scipy import sparse

from infogeo._checks import Array, count
from infogeo.graphical.results import Inference, check_result
from infogeo.graphical.spins import SpinModel

_MOST_PATHS = 20_000_000


def _check_spins(found: Inference) -> None:
    check_result(found, "found")
    if not isinstance(found.model, SpinModel):
        raise TypeError("found must be the result of a SpinModel.")


def _but_one(factors: Array) -> Array:
    """For each column, the product of the others."""
    ones = np.ones((len(factors), 1))
    before = np.cumprod(np.hstack([ones, factors[:, :-1]]), axis=1)
    return before * np.cumprod(np.hstack([ones, factors[:, :0:-1]]), axis=1)[:, ::-1]


def _sharing_two(members: sparse.csr_array) -> tuple[Array, ...]:
    """The cliques that have a pair of spins in common. Far more have one spin, if it is a hub."""
    members = members[:, members.sum(axis=0) > 1].sorted_indices()
    owners, spins = members.tocoo().coords
    later = members.indptr[owners + 1] - np.arange(len(spins)) - 1
    first = np.repeat(np.arange(len(spins)), later)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
    keys = spins[first].astype(np.int64) * members.shape[1] + spins[second]
    places = owners[first], np.unique(keys, return_inverse=True)[1]
    pairs = sparse.csr_array((np.ones(len(keys)), places), (members.shape[0], len(keys)))
    return sparse.triu(pairs @ pairs.T, 1, format="coo").coords


def curvature_correction(found: Inference) -> Array:
    """The means, with Ikeda, Tanaka and Amari's term of second order in the couplings.

    It is 0 unless two cliques share two or more spins. For pairs, see `cycle_correction`.
    """
    _check_spins(found)
    members, s = found.geometry.xi.copy(), found.model.couplings
    members.data[:] = 1
    first, second = _sharing_two(members)
    kinds = members[first] + members[second]  # 2 for a spin in both, and 1 for a spin in one

    # Rows are filled up with a last spin that is surely +1.
    lengths, means = np.diff(kinds.indptr), np.append(found.means, 1)
    used = np.arange(lengths.max(initial=1)) < lengths[:, None]
    spins, both = np.full(used.shape, len(means) - 1), np.zeros(used.shape, bool)
    spins[used], both[used] = kinds.indices, kinds.data == 2
    m = means[spins]
    v, apart, squares = 1 - m**2, np.where(both, 1, m), np.where(both, m**2, 1)

    def first_order(squares: Array, variances: Array) -> Array:
        return np.sum(variances * _but_one(squares), axis=1)

    rest = 1 - squares.prod(axis=1) - first_order(squares, v * both)
    terms = v * _but_one(apart) * rest[:, None]
    for column, alone in enumerate(np.eye(used.shape[1], dtype=bool)):
        others = first_order(np.where(alone, 1, squares), v * both * ~alone)
        own = -2 * m[:, column] * v[:, column] * apart.prod(axis=1) * others
        terms[:, column] = np.where(both[:, column], own, terms[:, column])
    terms *= (s[first] * s[second])[:, None]
    return np.clip(means + np.bincount(spins.ravel(), terms.ravel(), len(means)), -1, 1)[:-1]


def _correlations(found: Inference) -> sparse.csr_array:
    """Of each pair's belief, both ways."""
    logs, n = found._logs("A correction", "SUM"), len(found.means)
    if logs.layout.longest > 2:
        raise ValueError("cycle_correction is for pairs. Try curvature_correction.")
    pairs, tables = logs.layout.scope.reshape(-1, 2), logs.layout.logs.reshape(-1, 2)
    cavities = logs.beliefs.reshape(-1, 2)[pairs] - logs.messages.reshape(-1, 2, 2)
    joint = tables[:, [[0, 1], [1, 0]]] + cavities[:, 0, :, None] + cavities[:, 1, None, :]
    b = np.exp(joint - joint.max(axis=(1, 2), keepdims=True, initial=-np.inf))
    scale = np.sqrt(b.sum(axis=1).prod(axis=1)) * np.sqrt(b.sum(axis=2).prod(axis=1))
    rho = (b[:, 0, 0] * b[:, 1, 1] - b[:, 0, 1] * b[:, 1, 0]) / np.where(scale > 0, scale, 1)
    matrix = sparse.csr_array((np.repeat(rho, 2), (pairs.ravel(), pairs[:, ::-1].ravel())), (n, n))
    if matrix.nnz < pairs.size:
        raise ValueError("A pair of spins has two couplings. Add them into one.")
    return matrix


def cycle_correction(found: Inference, longest: int = 4) -> Array:
    """The means on a pairwise graph, with a term for each cycle of at most `longest` spins.

    It is exact on one ring.
    """
    _check_spins(found)
    matrix, means = _correlations(found), found.means
    degrees, sums = np.diff(matrix.indptr), np.zeros(len(means))
    # Each cycle is found from its least spin, once in each direction.
    paths, products = np.arange(len(means))[:, None], np.ones(len(means))
    for length in range(1, min(count(longest, "longest", 3), len(means)) + 1):
        branches = degrees[paths[:, -1]]
        if branches.sum() > _MOST_PATHS:
            raise ValueError(f"There are over {_MOST_PATHS:,} paths of {length}. Lower longest.")
        steps = matrix[paths[:, -1]].tocoo()
        paths, ends = paths[steps.coords[0]], steps.coords[1]
        products = products[steps.coords[0]] * steps.data
        closed = (ends == paths[:, 0]) & (length > 2)
        w = products[closed]
        if (1 + w < 1e3 * max(found.residual, 1e-15)).any():
            raise ValueError(
                "A cycle is so frustrated that its term would magnify what is left of BP's "
                f"residual, {found.residual:.1g}, beyond use. Lower tol, if it can be."
            )
        sums += np.bincount(paths[closed].ravel(), np.repeat(w / (1 + w), length), len(means))
        goes_on = (ends > paths[:, 0]) & (paths != ends[:, None]).all(axis=1)
        paths, products = np.column_stack([paths, ends])[goes_on], products[goes_on]
    return np.clip(means * (1 - sums), -1, 1)
