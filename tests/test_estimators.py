"""The scikit-learn fronts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets, model_selection, pipeline, preprocessing
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_mixtures import blobs

import infogeo as ig
from infogeo.estimators import (
    NMF,
    BregmanKMeans,
    HarmonyMixture,
    MixtureModel,
    NaturalGradientClassifier,
)

# The checks fit noise in few iterations.
pytestmark = pytest.mark.filterwarnings("ignore::infogeo.ConvergenceWarning")


@parametrize_with_checks(
    [
        MixtureModel(2),
        HarmonyMixture(3),
        BregmanKMeans(3),
        NMF(beta_loss=1),
        NMF(),
        NaturalGradientClassifier(),
        NaturalGradientClassifier(5),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_on_a_data_frame(rng):
    X = pd.DataFrame(blobs(rng)[0], columns=list("abc"))
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), MixtureModel(random_state=0))
    grid = {
        "mixturemodel__n_components": [1, 2, 3],
        "mixturemodel__family": [None, ig.families.Normal],
    }
    assert (
        model_selection.GridSearchCV(model, grid, cv=2)
        .fit(X)
        .best_params_["mixturemodel__n_components"]
        == 3
    )
    assert HarmonyMixture(random_state=np.random.default_rng(0)).fit(X).n_components_ == 3


@pytest.mark.parametrize("features", [NMF(16, beta_loss=1), BregmanKMeans(30, divergence="kl")])
def test_features_of_digits(features):
    X, y = datasets.load_digits(return_X_y=True, as_frame=True)
    features = features.set_params(random_state=0).set_output(transform="pandas")
    model = pipeline.make_pipeline(
        features, preprocessing.StandardScaler(), LogisticRegression(max_iter=500)
    )
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.88


def test_beta_loss_keeps_its_meaning(rng):
    X = rng.gamma(2, size=(20, 6))
    for loss, divergence in (1, "kl"), ("itakura-saito", "itakura_saito"), (2, "euclidean"):
        found = ig.learning.nmf(X, 2, divergence, rng=0)
        assert_allclose(NMF(beta_loss=loss, random_state=0).fit(X).components_, found.H)
