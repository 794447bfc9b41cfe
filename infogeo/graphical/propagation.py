"""Belief propagation."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

import numpy as np

from infogeo._checks import Array, check_choice, real_parameter
from infogeo._iteration import Options, Step, iterate
from infogeo.graphical._messages import Logs, Odds, SpinOdds, TableOdds
from infogeo.graphical._model import Model, over_evidence
from infogeo.graphical.results import Inference
from infogeo.graphical.spins import SpinModel


def _first_messages(model: Model, evidence: Any, rule: str, fast: bool, start: Any) -> Any:
    unary, old = model._unary(evidence), getattr(start, "_messages", None)
    if start is not None and old is None:
        raise ValueError("start must be a result of belief_propagation or cccp.")
    is_own = old is None or (isinstance(old, Odds) and old.blocks is model._blocks)
    if fast and is_own and model._blocks:
        return (SpinOdds if isinstance(model, SpinModel) else TableOdds)(model, unary, old)
    if old is None:
        return Logs(model, unary, rule)
    theirs, ours = old.as_logs.layout, model._layout
    if not (np.array_equal(theirs.scope, ours.scope) and np.array_equal(theirs.sizes, ours.sizes)):
        raise ValueError("start is the result of a model with other variables or scopes.")
    # What was impossible under other evidence need not be now.
    messages = old.as_logs.messages
    return Logs(model, unary, rule, np.where(messages > -40 - ours.spread, messages, 0))


@over_evidence
def belief_propagation(
    model: Model,
    evidence: Any = None,
    *,
    schedule: Literal["parallel", "sequential"] = "parallel",
    damping: float = 0,
    maximize: bool = False,
    start: Inference | None = None,
    tol: float = 1e-9,
    **options: Unpack[Options],
) -> Any:
    """Marginals that are exact on a tree. With cycles they may be far off, even once converged.

    Parameters
    ----------
    evidence : dict, or a list of them
        For each observed variable its state, or a likelihood for each state.
    damping : float
        The share of each old log-message that is kept, from 0 to below 1.
    maximize : bool
        Max-product, in place of sum-product.
    start : Inference
        An earlier result on the same graph, whose messages are taken up.
    tol : float
        On the greatest change of a message's log-odds, halved, which is also the history.
        At 0 there are exactly `max_iter` sweeps.

    Examples
    --------
    >>> chain = ig.graphical.SpinModel([0, 0, 0], [(0, 1), (1, 2)], 1)
    >>> ig.graphical.belief_propagation(chain, {0: +1}).means.round(4)
    array([1.    , 0.7616, 0.58  ])
    """
    name = "belief_propagation" if tol else None
    return propagate(model, evidence, name, tol, damping, schedule, maximize, start, **options)


def propagate(
    model: Model,
    evidence: Mapping[Any, Any] | None,
    name: str | None,
    tol: float,
    damping: float = 0,
    schedule: str = "parallel",
    maximize: bool = False,
    start: Inference | None = None,
    **options: Unpack[Options],
) -> Inference:
    check_choice(schedule, "schedule", "parallel", "sequential")
    if not 0 <= real_parameter(damping, "damping") < 1:
        raise ValueError(f"damping is {damping}, but must be at least 0 and below 1.")
    model, rule, is_parallel = (
        model._snapshot(),
        "MAX" if maximize else "SUM",
        schedule == "parallel",
    )
    messages = _first_messages(model, evidence, rule, is_parallel and not maximize, start)
    engine, sweep = messages.engine(), messages.sweep if is_parallel else messages.visit

    def step(_: None) -> Step[None]:
        residual = sweep(engine, damping)
        return Step(None, residual, max(residual, 0 if tol else 5e-324))

    report = iterate(step, None, name=name, tol=tol, **options).report
    return Inference(
        method="belief_propagation",
        model=model,
        probabilities=messages.probabilities(),
        _messages=messages,
        _assignment=_untied(messages, damping) if maximize and report["converged"] else None,
        **report,
    )


def _untied(logs: Logs, damping: float) -> Array | None:
    """Where variables tie, their best states need not go together. A slight tilt picks one set."""
    layout, beliefs = logs.layout, logs.beliefs
    tops = layout.each(layout.maxima(beliefs))
    if np.count_nonzero(beliefs > tops - 1e-8) == len(layout.sizes):
        return None
    unary = logs.unary + 1e-7 * np.random.default_rng(0).random(len(beliefs))
    tilted = Logs(logs.model, unary, "MAX", logs.messages.copy())
    engine = tilted.engine()
    iterate(lambda _: Step(None, 0, tilted.sweep(engine, damping)), None, name=None, tol=1e-12)
    return layout.argmax(tilted.beliefs)
