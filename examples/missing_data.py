"""Factorise a table with missing entries, and so fill them in.

A city counts bicycles each hour at 40 stations, whose counters often fail. The counts are
simulated: each station has its own blend of three daily rhythms.
"""

import numpy as np

import infogeo as ig

rng = np.random.default_rng(0)
hours = np.arange(7 * 24) % 24
rhythms = np.exp(-(((hours - np.array([[8], [13], [18]])) / [[1.5], [3], [2]]) ** 2)) + 0.02
rates = rng.gamma(1, 60, size=(40, 3)) @ rhythms
counts = rng.poisson(rates)

lost = rng.random(counts.shape) < 0.3
table = np.where(lost, np.nan, counts)  # NaN marks a missing entry

# The least KL is the greatest Poisson likelihood, of the entries that were seen.
found = ig.learning.nmf(table, n_components=3, divergence="kl", rng=0)
filled = found.W @ found.H

daily = found.H.reshape(3, 7, 24).sum(axis=1)
print(f"{lost.sum()} of {lost.size} counts are missing")
print("The three rhythms peak at", ", ".join(f"{h}:00" for h in np.sort(daily.argmax(axis=1))))

print("\nMean error in a missing count, in bicycles:")
guesses = {
    "the mean of its hour": np.nanmean(table, axis=0),
    "the factorisation": filled,
    "the true rate": rates,  # only the noise of counting is left
}
for name, guess in guesses.items():
    print(f"  from {name:<21}{np.abs(guess - counts)[lost].mean():5.2f}")
