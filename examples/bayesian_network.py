"""Query a Bayesian network: what do some observations say of all the other variables?

With no arguments, it asks why a car does not start although its lights are bright.
"""

import argparse
from pathlib import Path

import numpy as np

import infogeo as ig

CAR = [Path(__file__).with_name("car.bif"), ["starts=no", "lights=bright"]]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("network", nargs="?", help="a BIF file")
parser.add_argument("seen", nargs="*", metavar="variable=state")
arguments = parser.parse_args()
path, seen = (arguments.network, arguments.seen) if arguments.network else CAR
evidence = {name: state for name, _, state in (pair.partition("=") for pair in seen)}

try:
    network = ig.graphical.read_bif(path)
    before, after = ig.graphical.exact(network, [{}, evidence])
except (OSError, ValueError) as error:
    parser.error(str(error))

# The tables of a Bayesian network sum to 1, so Z is the probability of the evidence.
print(f"P({', '.join(seen)}) = {np.exp(after.log_partition):.4g}")

# KL measures how much the evidence has taught us about each variable.
hidden = [name for name in network.variables if name not in evidence]
learnt = {name: ig.kl_divergence(after.marginals[name], before.marginals[name]) for name in hidden}
for name in sorted(hidden, key=learnt.get, reverse=True):
    print(f"\n{name}: {learnt[name]:.3f} nats learnt")
    rows = zip(network.states[name], before.marginals[name], after.marginals[name], strict=True)
    for state, prior, posterior in rows:
        print(f"  {state:<12}{prior:7.2%} -> {posterior:7.2%}")

likeliest = ig.graphical.exact(network, evidence, maximize=True).assignment
story = {v: network.states[v][i] for v, i in zip(network.variables, likeliest, strict=True)}
print("\nThe likeliest explanation:", ", ".join(f"{name}={story[name]}" for name in hidden))
