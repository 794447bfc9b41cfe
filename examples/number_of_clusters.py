"""Choose the number of clusters: how many kinds of request does a server's log hold?

The response times are simulated: cache hits, queries, searches and a few slow reports.
"""

import numpy as np

import infogeo as ig
from infogeo.families import Gamma

rng = np.random.default_rng(0)
kinds = rng.choice(4, size=3000, p=[0.55, 0.3, 0.14, 0.01])
shapes, means = np.array([6, 12, 20, 15]), np.array([2, 15, 80, 900])
milliseconds = rng.gamma(shapes[kinds], (means / shapes)[kinds])

# Times are positive and skewed, so the components are gammas. Harmony learning starts with too
# many of them, and lets them compete.
mixture = ig.learning.harmony_mixture(milliseconds, Gamma, max_components=10, rng=0).mixture

print(f"Harmony learning finds {len(mixture.weights)} kinds of request:")
typical = mixture.components.shape / mixture.components.rate
for k in np.argsort(typical):
    low, high = mixture.components[k].to_scipy().interval(0.9)
    print(
        f"  {mixture.weights[k]:5.1%} take {typical[k]:5.1f} ms on average, "
        f"and nine in ten of those take {low:.1f} to {high:.1f} ms"
    )

# A second opinion: fit each number of components, and take the least BIC.
print("\nComponents   BIC")
for k in range(1, 7):
    fit = ig.learning.fit_mixture(milliseconds, Gamma, k, rng=0)
    print(f"{k:10} {fit.mixture.bic(milliseconds):7.0f}")
