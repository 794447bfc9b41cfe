"""Denoise a black and white image by belief propagation.

A tenth of the pixels are flipped at random, and then restored from their neighbours.
"""

import argparse
import math

import numpy as np

import infogeo as ig

FLIPPED = 0.1
COUPLING = 0.7  # how strongly neighbouring pixels tend to agree


def ring_and_bar() -> np.ndarray:
    y, x = np.mgrid[-1:1:144j, -1:1:144j]
    return (abs(np.hypot(x, y) - 0.7) < 0.16) | (abs(x - y) < 0.2) & (np.hypot(x, y) < 0.7)


def show(*images: np.ndarray) -> None:
    """Side by side, as text, with no more than 36 columns to an image."""
    step = math.ceil(images[0].shape[1] / 36)
    for rows in zip(*(image[:: 2 * step, ::step] for image in images), strict=True):
        print(" | ".join("".join(np.where(row, "#", " ")) for row in rows))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("image", nargs="?", help="a .npy file of grey levels, in rows and columns")
path = parser.parse_args().image
try:
    grey = np.lib.format.open_memmap(path, mode="r") if path else ring_and_bar()
except (OSError, ValueError) as error:
    parser.error(f"{path} is not a .npy file of numbers: {error}")
if grey.ndim != 2:
    parser.error(f"{path} has shape {grey.shape}, but must have only rows and columns")

clean = grey > grey.mean()
noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < FLIPPED)

# Each pixel is a spin. Its field is half the log-odds that what we see of it is right.
fields = np.where(noisy, 1, -1) * np.log((1 - FLIPPED) / FLIPPED) / 2
model = ig.graphical.SpinModel.grid(noisy.shape, fields, COUPLING)
restored = ig.graphical.belief_propagation(model, tol=1e-4).means.reshape(noisy.shape) > 0

show(noisy, restored)
print(f"Wrong pixels: {np.mean(noisy != clean):.2%} before, {np.mean(restored != clean):.2%} after")
