"""The files of the UAI inference competitions."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from infogeo._checks import check_choice
from infogeo.graphical._layout import MOST
from infogeo.graphical._model import check_model
from infogeo.graphical._tokens import MOST_AXES, File, Tokens
from infogeo.graphical.factor_graph import FactorGraph
from infogeo.graphical.results import Inference, check_result
from infogeo.graphical.spins import SpinModel


def read_uai(path: File) -> FactorGraph:
    """A MARKOV or BAYES model. Variables and states go by index, and tables are not rescaled."""
    tokens = Tokens(path)
    if (kind := tokens.word("the word MARKOV or BAYES")).upper() not in ("MARKOV", "BAYES"):
        raise tokens.error(f"the file starts with {kind[:40]!r}, not with MARKOV or BAYES.")
    count = tokens.length("the number of variables", 1)
    sizes = [tokens.integer(f"the size of variable {i}", 1, MOST) for i in range(count)]
    if sum(sizes) > MOST:
        raise tokens.error(f"there are {sum(sizes):,} states; the limit is {MOST:,}.")
    graph, scopes = FactorGraph(sizes), []
    for factor in range(tokens.length("the number of factors")):
        order = tokens.integer(f"the length of scope {factor}", 0, MOST_AXES)
        what = f"a variable of scope {factor}"
        scopes.append([tokens.integer(what, 0, count - 1) for _ in range(order)])
        if len(set(scopes[-1])) < order:
            raise tokens.error(f"scope {factor} repeats a variable.")
    for factor, scope in enumerate(scopes):
        shape = [sizes[variable] for variable in scope]
        if (length := tokens.integer(f"the length of table {factor}")) != math.prod(shape):
            raise tokens.error(f"table {factor} has {length} entries, but its shape is {shape}.")
        if not (table := tokens.weights(length, f"table {factor}")).any():
            raise tokens.error(f"table {factor} is all zeros.")
        graph.add_factor(scope, table.reshape(shape))
    tokens.finish()
    return graph


def read_uai_evidence(path: File) -> list[dict[int, int]]:
    """Each set of evidence. A file that fits both layouts is taken as 2014's, which has one set."""
    tokens = Tokens(path)
    first = tokens.length("the first count")
    is_one_set = tokens.left == 2 * first
    sets = []
    for _ in range(1 if is_one_set else first):
        seen: dict[int, int] = {}
        for _ in range(first if is_one_set else tokens.length("the number of observations")):
            variable, state = tokens.integer("a variable"), tokens.integer("a state")
            if seen.setdefault(variable, state) != state:
                raise tokens.error(f"variable {variable} is observed in two states.")
        sets.append(seen)
    tokens.finish()
    return sets


def _line(numbers: Iterable[Any]) -> str:
    return " ".join(f"{number:.16g}" for number in numbers)


def write_uai(model: FactorGraph | SpinModel, path: File) -> None:
    """Write a MARKOV model. The format has no names, so variables and states keep their order."""
    check_model(model)
    graph = model.to_factor_graph() if isinstance(model, SpinModel) else model
    factors = list(graph.factors())
    lines = ["MARKOV", str(len(graph.variables)), _line(graph._sizes), str(len(factors))]
    lines += [_line([len(scope), *map(graph.index, scope)]) for scope, _ in factors]
    for scope, logs in factors:
        if (np.abs(logs[logs > -np.inf]) > 708).any():
            raise ValueError(f"The table on {scope} has weights beyond the range of float64.")
        lines += ["", str(logs.size), _line(np.exp(logs).flat)]
    Path(path).write_text("\n".join(lines) + "\n", "ascii")


def write_uai_result(result: Inference, path: File, task: Literal["MAR", "PR"] = "MAR") -> None:
    """The marginals, or for "PR" the logarithm of Z to base 10."""
    check_result(result, "result")
    check_choice(task, "task", "MAR", "PR")
    if task == "PR":
        body = _line([result.log_partition / math.log(10)])
    else:
        each = [_line([len(marginal), *marginal]) for marginal in result.marginals.values()]
        body = " ".join([str(len(each)), *each])
    Path(path).write_text(f"{task}\n{body}\n", "ascii")
