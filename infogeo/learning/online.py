"""Fitting a mixture batch by batch."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import real_parameter
from infogeo.families import bayes
from infogeo.learning._data import Data
from infogeo.learning._steps import stable_pass
from infogeo.learning.fitted import FittedMixture
from infogeo.learning.mixtures import fit_mixture, published


class OnlineMixture:
    """A mixture that is updated from one batch of observations at a time, by stepwise EM.

    The first batch is fitted in full, so it should hold something of every component. A later one
    counts for (its weight/the weight so far)**decay, so that early posteriors are forgotten.
    Other arguments are those of `fit_mixture`.
    """

    def __init__(
        self, family: Any, n_components: int, *, decay: float = 0.7, **settings: Any
    ) -> None:
        if not 0.5 < real_parameter(decay, "decay") <= 1:
            raise ValueError(f"decay is {decay}, but must be above 0.5 and at most 1.")
        self.family, self.n_components = family, n_components
        self.decay, self.settings = decay, settings
        #: The weight of all that has been seen.
        self.weight = 0.0

    @np.errstate(all="ignore")
    def update(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """After an error, nothing has been taken in."""
        if not self.weight:
            self.first_fit = fit_mixture(
                X, self.family, self.n_components, sample_weight, **self.settings
            )
            self.mixture: FittedMixture = self.first_fit.mixture
            self.collapsed = self.first_fit.collapsed
            self._rules, self.weight = self.first_fit._state
            return self
        data, model = Data.to_score(X, self.mixture.components, sample_weight), self.mixture._model
        data.check(to_fit=True)
        _, counts, moments = stable_pass(data, model, False)
        rate = (data.total / (self.weight + data.total)) ** self.decay
        parts = [
            ((1 - rate) * model.weights, model.components._moments()),
            (rate * counts / data.total, moments),
        ]
        model = self._rules.maximise(data.blank, *bayes.pool(data.blank, parts), model.components)
        before = self.mixture.components
        self.mixture = published(model, bool(before._single), self._rules.tied, before._labels)
        self.weight, self.collapsed = self.weight + data.total, model.collapsed
        return self
