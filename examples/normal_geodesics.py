"""Move one normal distribution to another by the shortest path in the Fisher-Rao metric.

The pair is Han and Park's. On the way the distribution stretches along the direction of
travel, since a wide normal is cheaper to move.
"""

import numpy as np

from infogeo import fisher_rao
from infogeo.families import MultivariateNormal

p = MultivariateNormal(mean=[0, 0], covariance=np.diag([1, 0.1]))
q = MultivariateNormal(mean=[1, 1], covariance=np.diag([0.1, 1]))

distance, (lower, upper) = fisher_rao.distance(p, q), fisher_rao.distance_bounds(p, q)
print(f"Rao distance: {distance:.6f}, within the bounds {lower:.3f} and {upper:.3f}")

print("\n   t       mean       deviations   correlation   distance from p")
times = np.linspace(0, 1, 6)
for t, point in zip(times, fisher_rao.geodesic(p, q, times), strict=True):
    (x, y), (sx, sy) = point.mean, np.sqrt(np.diag(point.covariance))
    correlation, gone = point.covariance[0, 1] / (sx * sy), fisher_rao.distance(p, point)
    print(f"{t:4.1f}   {x:z.3f} {y:z.3f}   {sx:.3f} {sy:.3f} {correlation:z13.3f} {gone:17.3f}")

# Two other paths are straight in θ and in η. Both are longer.
t = np.linspace(0, 1, 1001)[:, None]
paths = {
    "Fisher-Rao geodesic": fisher_rao.geodesic(p, q, t[:, 0]),
    "e-geodesic": MultivariateNormal.from_natural((1 - t) * p.natural + t * q.natural),
    "m-geodesic": MultivariateNormal.from_expectation((1 - t) * p.expectation + t * q.expectation),
}
print()
for name, path in paths.items():
    # The length of a short step is the root of its Jeffreys divergence.
    print(f"Length of the {name}: {np.sqrt(path[:-1].jeffreys_divergence(path[1:])).sum():.4f}")
