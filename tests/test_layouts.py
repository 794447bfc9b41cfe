"""Axes, broadcasting, memory layouts and types, against NumPy and SciPy."""

import itertools
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import infogeo as ig


def all_axes(ndim):
    subsets = (itertools.combinations(range(ndim), n) for n in range(ndim + 1))
    return [None, -1, *itertools.chain(*subsets)]


def scrambled(rng, shape, dtype, broadcast=True):
    """Values in (0.1, 2), with axes stored in any order, some reversed, gapped or broadcast."""
    shape = [1 if broadcast and rng.random() < 0.2 else n for n in shape]
    order, steps = rng.permutation(len(shape)), rng.choice([1, 1, 1, -1, 2], len(shape))
    if rng.random() < 0.5:
        order, steps = np.sort(order), np.ones_like(steps)
    stored = rng.uniform(0.1, 2, [shape[a] * abs(steps[a]) for a in order]).astype(dtype)
    return stored.transpose(np.argsort(order))[tuple(slice(None, None, s) for s in steps)]


SHAPES = [
    (1,), (33,), (1025,), (300_001,), (700, 2), (701, 3), (702, 4), (90, 8), (500, 10), (40, 31),
    (70, 100), (3, 5000), (2, 140_000), (140_000, 2), (300, 600), (150, 2100), (5, 1, 7),
    (400, 3, 3), (9, 40, 30), (3, 70, 1100), (2, 3, 4, 5),
]  # fmt: skip


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-11), ("float32", 1e-5)])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_reduction_in_any_layout(shape, dtype, rtol, rng):
    for axis in all_axes(len(shape)):
        p, q = scrambled(rng, shape, dtype, broadcast=False), scrambled(rng, shape, dtype) + 2
        p, q = (p, q) if rng.random() < 0.5 else (q, p)
        keepdims = bool(rng.integers(2))
        x = np.broadcast_to(p, shape)
        wide_x, wide_q = x.astype(float), np.broadcast_to(q, shape).astype(float)
        for found, expected in [
            (
                ig.chi_squared_divergence(p, q, axis, keepdims=keepdims),
                np.sum((wide_x - wide_q) ** 2 / wide_q, axis, keepdims=keepdims),
            ),
            (
                ig.logsumexp(x, axis, keepdims=keepdims),
                np.log(np.sum(np.exp(wide_x), axis, keepdims=keepdims)),
            ),
            (ig.softmax(x, axis), np.exp(wide_x) / np.sum(np.exp(wide_x), axis, keepdims=True)),
        ]:
            assert (found.shape, found.dtype) == (expected.shape, dtype)
            assert_allclose(found, expected, rtol=rtol)


@pytest.mark.parametrize("shape", [(6,), (4, 5), (70_000, 3), (3, 70_000), (300, 2, 200)], ids=str)
def test_normalize_in_any_layout(shape, rng):
    with pytest.raises(ValueError, match="every entry 1"):
        ig.kl_divergence(np.ones(shape), 2, (), normalize=True)
    for axis in (each for each in all_axes(len(shape)) if each != ()):
        p, q = scrambled(rng, shape, float, broadcast=False), scrambled(rng, shape, float)
        x, y = (a / a.sum(axis, keepdims=True) for a in np.broadcast_arrays(p, q))
        found = ig.kl_divergence(p, q, axis, normalize=True)
        assert_allclose(found, np.sum(special.kl_div(x, y), axis), rtol=1e-9, atol=1e-15)
        found = ig.bhattacharyya_divergence(q, p, axis, normalize=True, keepdims=True)
        expected = -np.log(np.sum(np.sqrt(x * y), axis, keepdims=True))
        assert found.shape == expected.shape
        assert_allclose(found, expected, rtol=1e-9, atol=1e-13)


def test_proportional_counts_normalise_to_exactly_zero():
    assert ig.kl_divergence([1, 2, 7], [3, 6, 21], normalize=True) == 0


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", "?bBhHiIlLqQefdg")
def test_every_real_type_is_read_in_place(code, order, rng):
    dtype = np.dtype(code).newbyteorder(order)
    p = rng.uniform(0, 100, (50, 30)).astype(dtype)
    for view in p, p.T, p[:, :3]:
        found = ig.total_variation(view, np.zeros((), dtype), axis=())
        assert found.dtype == (np.float32 if code in "ef" else np.float64)
        assert_array_equal(2 * found, view.astype(found.dtype))


@pytest.mark.usefixtures("instruction_set")
def test_every_float16_value():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert_array_equal(ig.logsumexp(x, axis=()), x.astype(np.float32))


def test_unaligned_read_only_and_memory_mapped(tmp_path, rng):
    p, q = rng.random((2, 5000))
    unaligned = np.frombuffer(b"-" + p.tobytes(), offset=1)
    np.save(tmp_path / "q.npy", q)
    mapped = np.load(tmp_path / "q.npy", mmap_mode="r")
    assert not unaligned.flags.aligned
    assert ig.kl_divergence(unaligned, mapped) == ig.kl_divergence(p, q)


def test_more_than_two_to_the_31_entries():
    row = np.full(2**16 + 1, 3, np.float32)
    p = np.broadcast_to(row, (2**15 + 1, row.size))
    assert p.size > 2**31
    assert_allclose(ig.total_variation(p, np.float32(1)), p.size, rtol=1e-7)
    assert_allclose(ig.logsumexp(p), 3 + np.log(p.size), rtol=1e-7)


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (2, 0, 4)], ids=str)
def test_empty(shape):
    x = np.ones(shape)
    for axis in all_axes(len(shape)):
        assert_array_equal(ig.kl_divergence(x, x, axis), x.sum(axis), strict=True)
        assert_array_equal(ig.logsumexp(x, axis), x.sum(axis) - np.inf * (x.sum(axis) == 0))
        assert ig.softmax(x, axis).shape == shape


@pytest.mark.parametrize(
    ("p", "q", "dtype"),
    [
        ([1, 2], [2, 1], np.float64),
        (1, 2.0, np.float64),
        (np.float32([1, 2]), 0.1, np.float32),
        (np.float32([1, 2]), np.float16([2, 1]), np.float32),
        (np.float32([1, 2]), np.float64(2), np.float64),
        (np.float32([1, 2]), [2, 1], np.float64),
        ([Fraction(1, 2), 2**70], (1, 2), np.float64),
        (np.ma.array([1.0, 2]), range(1, 3), np.float64),
    ],
)
def test_result_type(p, q, dtype):
    found = ig.kl_divergence(p, q)
    assert type(found) is dtype
    assert_allclose(found, special.kl_div(np.asarray(p, float), np.asarray(q, float)).sum(), 1e-6)


def test_pandas_and_other_array_likes(rng):
    pd = pytest.importorskip("pandas")

    class Tensor:
        def __array__(self, dtype=None, copy=None):
            return q

    p, q = rng.random((2, 6, 4))
    expected = special.kl_div(p, q).sum(1)
    assert_allclose(ig.kl_divergence(pd.DataFrame(p), Tensor(), axis=1), expected)
    assert_allclose(ig.kl_divergence(pd.Series(p[0]), pd.array(q[0])), expected[0])


def test_inputs_are_not_modified(rng):
    p, q = rng.dirichlet(np.ones(300), (2, 70))
    before = p.copy(), q.copy()
    ig.renyi_divergence(p, q, np.inf, normalize=True)
    ig.logsumexp(p, weights=q)
    ig.logit_plus(p)
    ig.nearest(p, q, normalize=True)
    assert_array_equal((p, q), before)


def test_a_reduction_needs_little_memory_beyond_its_result(rng):
    p = rng.uniform(0.5, 1, (1_000_000, 4))
    q = np.asfortranarray(p[::-1], np.float32)
    for call in [
        lambda: ig.kl_divergence(p, q),
        lambda: ig.beta_divergence(p, q, 0.5, axis=0),
        lambda: ig.kl_divergence(p, q, axis=1, normalize=True),
        lambda: ig.renyi_divergence(p, q, 2, axis=1, normalize=True),
        lambda: ig.f_divergence(p, q, lambda u: (u - 1) ** 2, axis=1),
        lambda: ig.logsumexp(p, weights=q),
        lambda: ig.KLDivergence().gradient(p, q, normalize=True),
        lambda: ig.RenyiDivergence(2).gradient(p, q, axis=0, normalize=True),
    ]:
        tracemalloc.start()
        result = call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak - result.nbytes < 5e6
