"""The register of cases."""

from collections.abc import Callable
from typing import Any, NamedTuple

#: Our call, and then those of any peers.
type Calls = tuple[Callable[[], object], ...]
#: From a size and a generator.
type Maker = Callable[[int, Any], Calls]


class Case(NamedTuple):
    area: str
    name: str
    sizes: tuple[int, int, int]  # tiny, usual, and ten times that
    make: Maker


CASES: list[Case] = []


def case(area: str, name: str, tiny: int, usual: int) -> Callable[[Maker], Maker]:
    def register(make: Maker) -> Maker:
        CASES.append(Case(area, name, (tiny, usual, 10 * usual), make))
        return make

    return register
