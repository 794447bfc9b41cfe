"""Cluster counts: sort shops by what they sell, although some are a hundred times busier.

The sales are simulated, so the clusters can be checked against the true kinds of shop.
"""

import numpy as np

import infogeo as ig

PRODUCTS = np.array(["bread", "milk", "coffee", "beer", "crisps", "fruit", "soap", "flowers"])
KINDS = {
    "village": [30, 30, 5, 8, 5, 12, 8, 2],
    "station": [12, 8, 35, 8, 20, 8, 1, 8],
    "campus": [12, 12, 15, 30, 22, 5, 3, 1],
}

rng = np.random.default_rng(0)
truth = rng.integers(len(KINDS), size=600)
customers = np.geomspace(20, 2000, len(truth)).astype(int)
sales = rng.multinomial(customers, np.array(list(KINDS.values()))[truth] / 100)


def agreement(labels: np.ndarray) -> float:
    """The share of shops that are of the commonest kind in their cluster."""
    return sum(np.bincount(truth[labels == k]).max() for k in np.unique(labels)) / len(truth)


# Under KL, shares that are weighted by their totals give the likelihood of the counts.
totals = sales.sum(axis=1)
found = ig.learning.kmeans(sales / totals[:, None], 3, "kl", sample_weight=totals, rng=0)

for k, centre in enumerate(found.centres):
    best = ", ".join(f"{PRODUCTS[j]} {centre[j]:.0%}" for j in np.argsort(-centre)[:3])
    print(f"{np.sum(found.labels == k)} shops sell most {best}")

# On the raw counts, the usual k-means spends its clusters on how busy the shops are.
usual = ig.learning.kmeans(sales, 3, "euclidean", rng=0)
print(f"\nRightly grouped: {agreement(found.labels):.1%}")
print(f"By Euclidean k-means on the counts: {agreement(usual.labels):.1%}")
