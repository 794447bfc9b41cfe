"""Decode a low-density parity-check code, and measure its error rates on a simulated channel."""

import argparse

import numpy as np
from scipy import sparse

import infogeo as ig

FRAMES = 200


def array_code() -> sparse.sparray:
    """Three by six cyclic shifts of the identity. No two checks share two bits."""
    identity = np.eye(67, dtype=int)
    shifts = np.outer([0, 1, 3], [0, 1, 4, 10, 23, 40])
    return sparse.csr_array(np.block([[np.roll(identity, s, 1) for s in row] for row in shifts]))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("code", nargs="?", help="a parity-check matrix, as an alist file")
path = parser.parse_args().code
try:
    checks = ig.graphical.read_alist(path) if path else array_code()
except (OSError, ValueError) as error:
    parser.error(str(error))

n_checks, length = checks.shape
rate = 1 - n_checks / length  # slightly too low if some checks are redundant
print(f"{length} bits, {n_checks} checks, {FRAMES} frames at each level of noise\n")
print("Eb/N0   wrong bits received   wrong bits decoded   wrong frames   sweeps")

# The code is linear and the channel is symmetric, so every codeword fares alike. We send the one
# of zeros, each as +1, and add normal noise.
rng = np.random.default_rng(0)
for decibels in 1, 2, 3, 4:
    variance = 1 / (2 * rate * 10 ** (decibels / 10))
    received = rng.normal(1, np.sqrt(variance), (FRAMES, length))
    found = ig.graphical.decode_ldpc(checks, llr=2 * received / variance)
    print(
        f"{decibels:2} dB {np.mean(received < 0):21.3%} {found.bits.mean():20.3%}"
        f" {found.bits.any(axis=1).sum():14} {found.n_iter.mean():8.1f}"
    )
