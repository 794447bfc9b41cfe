"""Decoding of low-density parity-check codes."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._blocks import over_blocks
from infogeo._checks import Array, as_real, count, entry, first_true
from infogeo._labels import match_labels
from infogeo._variants import core
from infogeo.graphical._blocks import Cliques
from infogeo.graphical._model import as_matrix

# The greatest log-likelihood ratios that keep all odds within range.
_FINITE, _CHECK, _KNOWN = 100, 200, 500
_BRIEF = 1000  # sweeps, of which a block takes under a second


@dataclass(frozen=True)
class Decoding:
    """Decoded frames. For a batch, each field has its leading axes."""

    bits: Array
    #: The log-likelihood ratios after decoding.
    llr: Array
    #: Whether every bit is decided and every check is met.
    converged: Any
    n_iter: Any
    #: How many checks the bits fail.
    residual: Any


def _read_checks(checks: Any) -> Any:
    matrix = as_matrix(checks, "checks")
    matrix.check_format()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not matrix.nnz or (matrix.data != 1).any():
        raise ValueError("checks must be a matrix of zeros and ones, with a row for each check.")
    return matrix


def _blocks(matrix: Any) -> Cliques:
    weights = np.diff(matrix.indptr)
    cliques = [
        matrix.indices[matrix.indptr[:-1][weights == weight, None] + np.arange(weight)]
        for weight in np.unique(weights[weights > 0])
    ]
    return Cliques(matrix.shape[1], cliques, [np.full(len(c), np.exp(_CHECK)) for c in cliques])


@np.errstate(all="ignore")
def decode_ldpc(checks: Any, llr: ArrayLike, max_iter: int = 50) -> Decoding:
    """Sum-product decoding, which stops for each frame as soon as it is a codeword.

    `llr` is log P(0)/P(1) for each bit, along the last axis: 0 for an erased bit, and infinite for
    a known one. Finite ratios count as at most ±100. A frame that fails is marked, with no warning.

    Examples
    --------
    >>> hamming = [[1, 1, 0, 1, 1, 0, 0], [1, 0, 1, 1, 0, 1, 0], [0, 1, 1, 1, 0, 0, 1]]
    >>> ig.graphical.decode_ldpc(hamming, [1, 4, 4, 4, -4, -4, np.inf]).bits
    array([1, 0, 0, 0, 1, 1, 0], dtype=uint8)
    """
    match_labels("ij,...j", checks=checks, llr=llr)
    matrix = _read_checks(checks)
    blocks, given, most = _blocks(matrix), as_real(llr, "llr"), count(max_iter, "max_iter", 0)
    if given.shape[-1:] != (length := matrix.shape[1],):
        raise ValueError(f"llr has shape {given.shape}, but the code has {length} bits.")
    if np.isnan(given).any():
        raise ValueError(f"{entry('llr', first_true(np.isnan(given)))} is NaN. An erased bit is 0.")
    frames, engine = given.reshape(-1, length), core.graphs.Odds(blocks)
    after: Array = np.empty(frames.shape, np.float32 if given.dtype == np.float32 else np.float64)
    (sweeps, unmet), done = np.zeros((2, len(frames)), np.int64), np.zeros(len(frames), np.uint8)

    def work(block: slice) -> tuple[()]:
        own = np.ascontiguousarray(frames[block], np.float64)
        known = np.isinf(own)
        odds = np.exp(np.where(known, _KNOWN * np.sign(own), np.clip(own, -_FINITE, _FINITE)))
        engine.decode(odds, min(most, sys.maxsize), sweeps[block], done[block])
        done[block] &= ~(known & ((odds < 1) != (own < 0))).any(axis=1)
        after[block] = np.where(known, own, np.log(odds))
        if len(failed := block.start + np.flatnonzero(done[block] == 0)):
            unmet[failed] = ((matrix @ (after[failed] < 0).T).astype(np.int64) & 1).sum(axis=0)
        return ()

    rows = (1 << 17) // len(blocks.scope) + 1
    if most <= _BRIEF:
        over_blocks(work, len(frames), rows)
    else:  # Ctrl-C reaches only the calling thread
        for start in range(0, len(frames), rows):
            work(slice(start, start + rows))
    after = after.reshape(given.shape)
    each = [x.reshape(given.shape[:-1])[()] for x in (done.astype(bool), sweeps, unmet)]
    return Decoding((after < 0).astype(np.uint8), after, *each)
