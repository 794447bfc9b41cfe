"""Bayesian networks in the BIF format."""

import math
from graphlib import CycleError, TopologicalSorter

import numpy as np

from infogeo._checks import Array, first_true
from infogeo.graphical._tokens import MOST_AXES, File, Tokens
from infogeo.graphical.factor_graph import FactorGraph

# Commas and bars only separate, and a name may hold a slash that starts no comment.
_PATTERN = (
    r'property\s(?:"[^"\n]*"|[^;{}"\n])*;'  # whose text may look like a comment
    r"|//.*|/\*(?s:.*?)(?:\*/|\Z)"
    r'|("[^"\n]*"|[{}()\[\];"]|(?:[^\s{}()\[\];,|"/]|/(?![/*]))+)'
)
_MARKS = frozenset('{}()[];"')
_MOST_ENTRIES = 1 << 27  # in all the tables, which `default` lets a small file fill


class _Reader(Tokens):
    def __init__(self, path: File) -> None:
        super().__init__(path, _PATTERN)
        self.states: dict[str, dict[str, int]] = {}
        self.tables: dict[str, tuple[list[str], Array]] = {}
        self.places: dict[str, int] = {}
        self.entries = 0

    def expect(self, wanted: str) -> None:
        if (found := self.word(repr(wanted))) != wanted:
            raise self.error(f"expected {wanted!r}, but found {found[:40]!r}.")

    def name(self, what: str) -> str:
        if (word := self.word(what)) in _MARKS:
            raise self.error(f"expected {what}, but found {word!r}.")
        return word.strip('"')

    def names(self, what: str, end: str) -> list[str]:
        found = []
        while self.peek() != end:
            found.append(self.name(f"{what} or {end!r}"))
        self.expect(end)
        return found

    def statement(self) -> str:
        """The first word of a block's next statement, past any properties; or its last brace."""
        while (word := self.word("the end of a block")) == "property":
            while self.peek() not in (";", "{", "}", ""):
                self.place += 1
            self.expect(";")
        return word

    def network(self) -> None:
        self.names("the network's name", "{")
        if (word := self.statement()) != "}":
            raise self.error(f"expected a property or '}}', but found {word[:40]!r}.")

    def variable(self) -> None:
        if (name := self.name("a variable's name")) in self.states:
            raise self.error(f"{name!r} is declared twice.")
        self.expect("{")
        if self.statement() != "type":
            raise self.error(f"expected the type of {name!r}.")
        self.expect("discrete")
        self.expect("[")
        size = self.integer(f"the number of states of {name!r}", 1)
        self.expect("]")
        self.expect("{")
        states = self.names("a state", "}")
        if not size == len(states) == len(set(states)):
            raise self.error(f"{name!r} should have {size} distinct states, but has {states}.")
        self.expect(";")
        if self.statement() != "}":
            raise self.error(f"expected the end of {name!r}.")
        self.states[name], self.places[name] = {s: i for i, s in enumerate(states)}, self.place - 1

    def numbers(self, count: int, child: str) -> Array:
        values = self.weights(count, f"a list of {count} probabilities of {child!r}")
        self.expect(";")
        return values

    def probability(self) -> None:
        self.expect("(")
        scope = self.names("a variable", ")")
        if unknown := [name for name in scope if name not in self.states]:
            raise self.error(f"{unknown[0]!r} has not been declared.")
        if not 0 < len(set(scope)) == len(scope) <= MOST_AXES or scope[0] in self.tables:
            raise self.error(f"{scope} must be a new child and up to 59 distinct parents.")
        (child, *parents), shape = scope, [len(self.states[name]) for name in scope]
        self.entries += math.prod(shape)
        if self.entries > _MOST_ENTRIES:
            raise self.error(f"the tables pass the limit of {_MOST_ENTRIES:,} entries.")
        self.expect("{")
        table, default = np.full((*shape[1:], shape[0]), np.nan), None
        while (word := self.statement()) != "}":
            if word == "default":
                default = self.numbers(shape[0], child)
            elif word in ("table", "("):
                row = self.row(parents) if word == "(" else ...
                if not np.isnan(table[row]).all():
                    raise self.error(f"a row of {child!r} is given twice.")
                values = self.numbers(table[row].size, child)
                table[row] = values if word == "(" else np.moveaxis(values.reshape(shape), 0, -1)
            else:
                raise self.error(f"expected a row, 'table' or 'default', but found {word[:40]!r}.")
        if default is not None:
            table[np.isnan(table[..., 0])] = default
        totals = table.sum(axis=-1, keepdims=True)
        if (wrong := ~(np.abs(totals - 1) <= 0.02)).any():
            index = first_true(wrong)
            given = [list(self.states[p])[i] for p, i in zip(parents, index, strict=False)]
            fault = "is missing" if np.isnan(totals[index]) else f"sums to {totals[index]:g}"
            raise self.error(f"the row of {child!r} given {given} {fault}.")
        self.tables[child] = parents, table / totals

    def row(self, parents: list[str]) -> tuple[int, ...]:
        given = self.names("a state", ")")
        pairs = list(zip(parents, given, strict=False))
        if len(given) != len(parents) or any(s not in self.states[p] for p, s in pairs):
            raise self.error(f"{given} are not states of {parents}.")
        return tuple(self.states[parent][state] for parent, state in pairs)


def read_bif(path: File) -> FactorGraph:
    """A factor for each variable given its parents. Rows must sum to 1 ± 0.02, and are rescaled."""
    reader = _Reader(path)
    while reader.left or not reader.states:
        if (word := reader.word("any variable")) not in ("network", "variable", "probability"):
            raise reader.error(f"expected a variable or probability block, not {word[:40]!r}.")
        getattr(reader, word)()
    if bare := [name for name in reader.states if name not in reader.tables]:
        raise reader.error(f"{bare[0]!r} has no probabilities.", reader.places[bare[0]])
    try:
        TopologicalSorter({child: each[0] for child, each in reader.tables.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise reader.error(f"the parents form a cycle, {cycle}.", reader.places[cycle[0]]) from None
    graph = FactorGraph({name: list(states) for name, states in reader.states.items()})
    for child, (parents, table) in reader.tables.items():
        graph.add_factor([*parents, child], table)
    return graph
