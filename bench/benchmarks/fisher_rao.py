"""Rao distances that need a search, and the classifier against scikit-learn's perceptron."""

from typing import Any

import numpy as np

from infogeo import families as f
from infogeo import fisher_rao

from .common import Call, Slow, peer
from .learning import quietly


def members(name: str, rng: Any, n: int) -> Any:
    a = 10 ** rng.uniform(-0.5, 1.5, (3, 2, n))
    if name == "gamma":
        return f.Gamma(shape=a[0], rate=a[1])
    if name == "beta":
        return f.Beta(a=a[0], b=a[1])
    if name == "Dirichlet of 3":
        return f.Dirichlet(concentration=np.moveaxis(a, 0, -1))
    roots = rng.normal(size=(2, n, 2, 4))
    return f.MultivariateNormal(mean=rng.normal(size=(2, n, 2)), covariance=roots @ roots.mT / 4)


class Rao(Slow):
    params = (["gamma", "beta", "Dirichlet of 3", "bivariate normal"], ["1", "5000"])
    param_names = ("family", "pairs")

    def prepare(self, name: str, pairs: str) -> Call:
        p, q = members(name, np.random.default_rng(1), int(pairs))
        return lambda: fisher_rao.distance(p, q)

    def time_call(self, *_: str) -> None:
        self.call()


class Classifier(Slow):
    """Both have 100 hidden units and their defaults, on five splits of the digits scaled to 0-1."""

    params = (["core", "sklearn"],)
    param_names = ("implementation",)

    def prepare(self, implementation: str) -> Call:
        X, y = peer("sklearn.datasets").load_digits(return_X_y=True)
        split = peer("sklearn.model_selection").train_test_split
        kind = (
            peer("infogeo.estimators").NaturalGradientClassifier
            if implementation == "core"
            else peer("sklearn.neural_network").MLPClassifier
        )

        def run(seed: int) -> tuple[float, int]:
            rows, tests, labels, answers = split(X / 16, y, random_state=seed)
            model = kind(random_state=seed).fit(rows, labels)
            return model.score(tests, answers), model.n_iter_

        return quietly(lambda: np.mean([run(seed) for seed in range(5)], axis=0))

    def time_call(self, *_: str) -> None:
        self.call()

    def track_accuracy(self, *_: str) -> float:
        return float(np.asarray(self.call())[0])

    def track_epochs(self, *_: str) -> float:
        return float(np.asarray(self.call())[1])
