"""Computational information geometry."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

# In a clone, this folder hides the installed package; look there too, for the compiled core.
__path__ = pkgutil.extend_path(__path__, __name__)

from infogeo._config import show_config
from infogeo._iteration import ConvergenceWarning
from infogeo._threads import threads
from infogeo.divergences.alpha_beta import (
    AlphaDivergence,
    BetaDivergence,
    ChiSquaredDivergence,
    ItakuraSaitoDivergence,
    KLDivergence,
    SquaredHellinger,
)
from infogeo.divergences.base import Divergence
from infogeo.divergences.csiszar import FDivergence
from infogeo.divergences.functions import (
    alpha_divergence,
    beta_divergence,
    bhattacharyya_divergence,
    chi_squared_divergence,
    f_divergence,
    itakura_saito_divergence,
    jeffreys_divergence,
    jensen_shannon_divergence,
    kl_divergence,
    renyi_divergence,
    squared_hellinger,
    total_variation,
)
from infogeo.divergences.matrices import nearest, pairwise
from infogeo.divergences.renyi import BhattacharyyaDivergence, RenyiDivergence
from infogeo.divergences.symmetric import (
    JeffreysDivergence,
    JensenShannonDivergence,
    TotalVariation,
)
from infogeo.log_sum_exp import (
    log_softmax,
    logit_plus,
    logsumexp,
    logsumexp_plus,
    softmax,
    softmax_plus,
)

if TYPE_CHECKING:
    from infogeo import estimators as estimators
    from infogeo import families as families
    from infogeo import fisher_rao as fisher_rao
    from infogeo import graphical as graphical
    from infogeo import learning as learning
    from infogeo import manifolds as manifolds
    from infogeo import plot as plot
    from infogeo import projections as projections
    from infogeo import reference
    from infogeo.families import chernoff_information

    __version__: str
else:
    _PACKAGES = [
        "estimators",
        "families",
        "fisher_rao",
        "graphical",
        "learning",
        "manifolds",
        "plot",
        "projections",
        "reference",
    ]

    def __getattr__(name: str) -> object:
        """What is slow to import is imported on first use."""
        if name in _PACKAGES:
            return importlib.import_module(f"infogeo.{name}")
        if name == "chernoff_information":
            return importlib.import_module("infogeo.families").chernoff_information
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("infogeo")
        raise AttributeError(f"module 'infogeo' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*__all__, *_PACKAGES})


__all__ = [
    "AlphaDivergence",
    "BetaDivergence",
    "BhattacharyyaDivergence",
    "ChiSquaredDivergence",
    "ConvergenceWarning",
    "Divergence",
    "FDivergence",
    "ItakuraSaitoDivergence",
    "JeffreysDivergence",
    "JensenShannonDivergence",
    "KLDivergence",
    "RenyiDivergence",
    "SquaredHellinger",
    "TotalVariation",
    "alpha_divergence",
    "beta_divergence",
    "bhattacharyya_divergence",
    "chernoff_information",
    "chi_squared_divergence",
    "f_divergence",
    "itakura_saito_divergence",
    "jeffreys_divergence",
    "jensen_shannon_divergence",
    "kl_divergence",
    "log_softmax",
    "logit_plus",
    "logsumexp",
    "logsumexp_plus",
    "nearest",
    "pairwise",
    "reference",
    "renyi_divergence",
    "show_config",
    "softmax",
    "softmax_plus",
    "squared_hellinger",
    "threads",
    "total_variation",
]
