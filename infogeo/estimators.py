"""scikit-learn estimators: thin fronts over `infogeo.learning`. They need the ``sklearn`` extra."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    DensityMixin,
    TransformerMixin,
)
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import (
    _check_sample_weight,
    check_is_fitted,
    check_non_negative,
    validate_data,
)

from infogeo import families, learning
from infogeo._checks import Array, as_real, check_choice, count, generator, real_parameter
from infogeo._foreign import refuse_lossy
from infogeo._labels import match_labels
from infogeo.divergences.alpha_beta import BetaDivergence
from infogeo.families.domains import MODERATE, REAL
from infogeo.learning.perceptron import Perceptron, Settings
from infogeo.log_sum_exp import log_softmax

_FLOATS = [np.float64, np.float32]
_NORMALS = {
    "full": families.MultivariateNormal,
    "tied": families.MultivariateNormal,
    "diag": families.DiagonalNormal,
    "spherical": families.IsotropicNormal,
}


class _Estimator(BaseEstimator):
    random_state: Any

    @property
    def _rng(self) -> Any:
        legacy = isinstance(self.random_state, np.random.RandomState)
        return self.random_state.randint(2**31) if legacy else self.random_state

    def _read(self, X: Any, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self)
        refuse_lossy(X, "X")
        tags = self.__sklearn_tags__().input_tags
        finite, formats = "allow-nan" if tags.allow_nan else True, tags.sparse and "csr"
        X = validate_data(
            self, X, reset=reset, dtype=_FLOATS, accept_sparse=formats, ensure_all_finite=finite
        )
        if tags.positive_only:
            check_non_negative(
                np.fmin(X, 0) if tags.allow_nan and isinstance(X, np.ndarray) else X,
                type(self).__name__,
            )
        return X

    def _answer(self, question: Callable[[Any], Any], X: Any) -> Any:
        """For new rows, by a function that refuses bad entries itself.

        A plain array goes through scikit-learn's checks only then, to be refused in their words.
        """
        if (
            type(X) is np.ndarray
            and X.dtype in _FLOATS
            and X.size
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and not hasattr(self, "feature_names_in_")
        ):
            with suppress(ValueError):
                return question(X)
        return question(self._read(X, False))

    def _read_weighted(self, X: Any, sample_weight: Any, reset: bool) -> tuple[Any, Any]:
        match_labels("no,n", X=X, sample_weight=sample_weight)
        refuse_lossy(sample_weight, "sample_weight")
        X = self._read(X, reset)
        if sample_weight is None:
            return X, None
        return X, _check_sample_weight(sample_weight, X, dtype=np.float64)

    def _keep(self, found: Any) -> None:
        self.result_, self.converged_, self.n_iter_ = found, found.converged, found.n_iter


class _Mixture(DensityMixin, _Estimator):
    family: Any
    covariance_type: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _settings(self) -> dict[str, Any]:
        check_choice(self.covariance_type, "covariance_type", *_NORMALS)
        if self.family is not None and self.covariance_type in ("diag", "spherical"):
            raise ValueError(
                f"Pass a family or covariance_type={self.covariance_type!r}, not both."
            )
        family = _NORMALS[self.covariance_type] if self.family is None else self.family
        shared = {name: getattr(self, name) for name in ("regularization", "tol", "max_iter")}
        return shared | {"family": family, "tied": self.covariance_type == "tied", "rng": self._rng}

    def _keep_mixture(self, mixture: learning.FittedMixture) -> Self:
        self.mixture_, self.weights_, self.components_ = (
            mixture,
            mixture.weights,
            mixture.components,
        )
        self.n_components_ = len(mixture.weights)
        return self

    def _keep_fit(self, fit: Any) -> Self:
        self._keep(fit)
        self.collapsed_ = fit.collapsed
        return self._keep_mixture(fit.mixture)

    def _ask(self, method: str, X: Any) -> Any:
        return self._answer(lambda X: getattr(self.mixture_, method)(X), X)

    def predict(self, X: Any) -> Array:
        """The likeliest component of each row."""
        return self._ask("predict", X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and give the likeliest component of each row."""
        return self.fit(X, y, sample_weight).predict(X)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each component, for each row."""
        return self._ask("posteriors", X)

    def score_samples(self, X: Any) -> Array:
        """The log-density of each row."""
        return self._ask("logpdf", X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood."""
        X, weights = self._read_weighted(X, sample_weight, False)
        return float(np.average(self.mixture_.logpdf(X), weights=weights))

    def impute(self, X: Any) -> Array:
        """X with its missing entries filled in; see `FittedMixture.impute`."""
        return self._ask("impute", X)

    def bic(self, X: Any) -> float:
        """Schwarz's criterion, of which less is better."""
        return self._ask("bic", X)

    def aic(self, X: Any) -> float:
        """Akaike's criterion, of which less is better."""
        return self._ask("aic", X)

    def sample(self, n_samples: int = 1) -> Array:
        """New rows, drawn from the mixture."""
        check_is_fitted(self)
        return self.mixture_.sample(n_samples, self._rng)


class MixtureModel(_Mixture):
    """`fit_mixture`. Without a `family`, the components are normals of the `covariance_type`."""

    def __init__(
        self,
        n_components: int = 1,
        *,
        family: Any = None,
        covariance_type: str = "full",
        assignment: str = "soft",
        n_init: int = 4,
        regularization: float = 1e-6,
        tol: float = 1e-5,
        max_iter: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.n_components, self.family, self.covariance_type = n_components, family, covariance_type
        self.assignment, self.n_init, self.regularization = assignment, n_init, regularization
        self.tol, self.max_iter, self.random_state = tol, max_iter, random_state

    @property
    def _settings(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("n_components", "assignment", "n_init")}
        return super()._settings | own

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture to the rows of X. `y` is ignored."""
        X, weights = self._read_weighted(X, sample_weight, True)
        self.online_ = learning.OnlineMixture(**self._settings).update(X, weights)
        return self._keep_fit(self.online_.first_fit)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update from one more batch, as `OnlineMixture` does. `result_` stays the first's."""
        if not hasattr(self, "online_"):
            return self.fit(X, y, sample_weight)
        X, weights = self._read_weighted(X, sample_weight, False)
        self.collapsed_ = self.online_.update(X, weights).collapsed
        return self._keep_mixture(self.online_.mixture)


class HarmonyMixture(_Mixture):
    """`harmony_mixture`. The number of components that it chose is `n_components_`."""

    def __init__(
        self,
        max_components: int = 12,
        *,
        family: Any = None,
        covariance_type: str = "full",
        regularization: float = 1e-6,
        tol: float = 1e-5,
        max_iter: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.max_components, self.family, self.covariance_type = (
            max_components,
            family,
            covariance_type,
        )
        self.regularization, self.tol = regularization, tol
        self.max_iter, self.random_state = max_iter, random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture to the rows of X. `y` is ignored."""
        X, weights = self._read_weighted(X, sample_weight, True)
        settings = self._settings | {"sample_weight": weights}
        return self._keep_fit(
            learning.harmony_mixture(X, max_components=self.max_components, **settings)
        )


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class BregmanKMeans(ClusterMixin, _Transformer):
    """`kmeans`. The default divergence, "euclidean", is the one that takes negative data.

    Under it, as in scikit-learn, `transform` gives distances, and `inertia_` sums their squares.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        divergence: Any = "euclidean",
        argument: Any = "second",
        n_init: int = 2,
        tol: float = 1e-6,
        max_iter: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.divergence, self.argument = n_clusters, divergence, argument
        self.n_init, self.tol, self.max_iter, self.random_state = (
            n_init,
            tol,
            max_iter,
            random_state,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = not self._is_euclidean
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        X, weights = self._read_weighted(X, sample_weight, True)
        settings = self.get_params(deep=False)
        del settings["random_state"]
        found = learning.kmeans(X, sample_weight=weights, rng=self._rng, **settings)
        self._keep(found)
        self.cluster_centers_, self.labels_ = found.centres, found.labels
        self.inertia_, self._n_features_out = self._scale * found.divergence, self.n_clusters
        return self

    @property
    def _is_euclidean(self) -> bool:
        return isinstance(self.divergence, str) and self.divergence == "euclidean"

    @property
    def _scale(self) -> int:
        return 2 if self._is_euclidean else 1

    def predict(self, X: Any) -> Array:
        """The nearest centre to each row."""
        return self._answer(lambda X: self.result_.predict(X), X)

    def transform(self, X: Any) -> Array:
        """The divergence between each row and each centre, or the Euclidean distance."""
        return self._answer(lambda X: self.result_._table(X, as_distances=self._is_euclidean), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        X, weights = self._read_weighted(X, sample_weight, False)
        least = self.result_.divergences(X).min(axis=1)
        return -self._scale * float(least.sum() if weights is None else weights @ least)


class NMF(_Transformer):
    """`nmf`. `beta_loss` is scikit-learn's: 2 is Frobenius, 1 is KL and 0 is Itakura-Saito.

    A `divergence`, if given, takes its place. NaN marks a missing entry.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        beta_loss: Any = "frobenius",
        divergence: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.n_components, self.beta_loss, self.divergence = n_components, beta_loss, divergence
        self.tol, self.max_iter, self.random_state = tol, max_iter, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components. `y` is ignored."""
        named = {"frobenius": 2, "kullback-leibler": 1, "itakura-saito": 0}
        if isinstance(self.beta_loss, str):
            check_choice(self.beta_loss, "beta_loss", *named)
        beta = named[self.beta_loss] if isinstance(self.beta_loss, str) else self.beta_loss
        divergence = self.divergence
        if divergence is None:
            divergence = BetaDivergence(real_parameter(beta, "beta_loss"), "nmf")
        limits: Any = {"tol": self.tol, "max_iter": self.max_iter}
        found = learning.nmf(
            self._read(X, True), self.n_components, divergence, rng=self._rng, **limits
        )
        self._keep(found)
        self.components_, self._n_features_out = found.H, self.n_components
        self.reconstruction_err_ = np.sqrt(2 * found.divergence)  # as in scikit-learn
        return self

    def transform(self, X: Any) -> Array:
        """How much of each component is in each row."""
        return self._answer(lambda X: self.result_.transform(X, max_iter=self.max_iter), X)

    def inverse_transform(self, X: Any) -> Array:
        """The rows that these amounts of the components make."""
        check_is_fitted(self)
        return np.asarray(X) @ self.components_


class NaturalGradientClassifier(ClassifierMixin, _Estimator):
    """A perceptron of tanh units, trained by natural gradient. It standardises its inputs.

    `fisher` is "exact", the damped Fisher matrix of up to 2000 rows at a time; "layers", each
    layer's relative information, on batches of `batch_size`; or "auto", which in `fit` is exact for
    up to 300 weights. `damping` is 0.003 for the first and 0.5 for the second, unless it is given.
    `alpha` weighs half the squared weights against the mean loss. It stops when five epochs have
    lowered the loss by less than `tol` each, or after `max_iter`.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        *,
        fisher: str = "auto",
        learning_rate: float = 2.0,
        damping: float | None = None,
        alpha: float = 3e-4,
        batch_size: int = 32,
        tol: float = 1e-3,
        max_iter: int = 200,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes, self.fisher, self.alpha = hidden_layer_sizes, fisher, alpha
        self.learning_rate, self.damping, self.batch_size = learning_rate, damping, batch_size
        self.tol, self.max_iter, self.random_state = tol, max_iter, random_state

    def _begin(self, X: Array, classes: Any) -> None:
        sizes = as_real(self.hidden_layer_sizes, "hidden_layer_sizes")
        hidden = [count(n, "A layer's size") for n in sizes.ravel().tolist()]
        self.classes_ = unique_labels(classes)
        self.network_ = network = Perceptron(X, [*hidden, len(self.classes_)], generator(self._rng))
        self.mean_, self.scale_, self.loss_curve_ = network.mean, network.scale, network.losses

    @property
    def n_iter_(self) -> int:
        """The epochs so far."""
        return len(self.loss_curve_)

    @property
    def _settings(self) -> Settings:
        return Settings(self.fisher, self.learning_rate, self.damping, self.alpha, self.batch_size)

    def _encoded(self, X: Array, y: Array) -> tuple[Array, Array]:
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(f"y has {unknown[0]!r}, which is not among {self.classes_}.")
        return self.network_.standardised(X), np.searchsorted(self.classes_, y)

    def _read_labelled(self, X: Any, y: Any, reset: bool) -> tuple[Array, Array]:
        match_labels("no,n", X=X, y=y)
        refuse_lossy(X, "X")
        X, y = validate_data(self, X, y, reset=reset, dtype=np.float64)
        MODERATE.check(X, "X")
        check_classification_targets(y)
        return X, y

    def fit(self, X: Any, y: Any) -> Self:
        """Train from new weights."""
        X, y = self._read_labelled(X, y, True)
        self._begin(X, y)
        limits: Any = {"name": type(self).__name__, "tol": self.tol, "max_iter": self.max_iter}
        self.converged_ = self.network_.train(*self._encoded(X, y), self._settings, **limits)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """One epoch. The first call needs all the `classes`, and its rows set the scales."""
        is_first = not hasattr(self, "network_")
        if is_first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        X, y = self._read_labelled(X, y, is_first)
        if is_first:
            self._begin(X, classes)
        self.network_.epoch(*self._encoded(X, y), False, self._settings)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted rightly."""
        match_labels("no,n,n", X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def _logits(self, X: Array) -> Array:
        REAL.check(X, "X")
        return self.network_.logits(self.network_.standardised(X))

    def predict_log_proba(self, X: Any) -> Array:
        """The log-probability of each of `classes_`, for each row."""
        return log_softmax(self._answer(self._logits, X), -1)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        best = self._answer(self._logits, X).argmax(axis=1)
        return self.classes_[best]
