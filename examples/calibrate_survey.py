"""Calibrate a survey: weight those who answered so that they match the census.

The town and its poll are simulated. The old and the educated answer more often, and they also
think differently of a proposal, so the plain share of supporters is biased.
"""

import numpy as np
from scipy.special import expit

import infogeo as ig

rng = np.random.default_rng(0)
people = 200_000
age = rng.uniform(18, 85, people)
degree, urban = rng.random(people) < 0.3, rng.random(people) < 0.6
supports = rng.random(people) < expit(2 - 0.05 * age - 0.6 * degree + 0.8 * urban)
answers = rng.random(people) < expit(-5.5 + 0.03 * age + degree - 0.4 * urban)

facts = {"mean age": age, "over 65": age > 65, "degree": degree, "urban": urban}
features = np.column_stack(list(facts.values()))
census, sample = features.mean(axis=0), features[answers]

# Of all the weights that reproduce the census, these are the nearest to equal, in KL.
weights = ig.projections.maximum_entropy(sample, census).probabilities

print(f"{'':10}{'sample':>9}{'weighted':>9}{'census':>9}")
for name, *means in zip(facts, sample.mean(axis=0), weights @ sample, census, strict=True):
    print(f"{name:10}" + "".join(f"{mean:9.3f}" for mean in means))

print(f"\n{len(sample)} answers, worth {1 / np.sum(weights**2):.0f} of equal weight")
print(f"Support in the sample:   {supports[answers].mean():.1%}")
print(f"Support once calibrated: {weights @ supports[answers]:.1%}")
print(f"Support in the town:     {supports.mean():.1%}")
