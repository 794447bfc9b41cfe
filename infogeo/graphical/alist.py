"""MacKay's alist files of parity-check matrices."""

import numpy as np
from scipy import sparse

from infogeo.graphical._tokens import File, Tokens


def _lists(tokens: Tokens, weights: list[int], high: int, kind: str) -> dict[tuple[int, int], int]:
    """The place in the file of each (owner, member), counted from 0."""
    places = {}
    for owner, weight in enumerate(weights):
        for _ in range(weight):
            member = tokens.integer(f"an entry of {kind} {owner + 1}", 1, high) - 1
            if (owner, member) in places:
                raise tokens.error(f"{kind} {owner + 1} lists {member + 1} twice.")
            places[owner, member] = tokens.place - 1
        while tokens.peek() == "0":  # padding, which some writers leave out
            tokens.place += 1
    return places


def read_alist(path: File) -> sparse.csr_array:
    """Read an LDPC code, as a matrix with a row for each check and a column for each bit."""
    tokens = Tokens(path)
    bits, checks = tokens.length("the number of bits", 1), tokens.length("the number of checks", 1)
    tallest, widest = (tokens.integer(f"the largest {kind} weight") for kind in ("column", "row"))
    heights = [tokens.integer(f"the weight of column {i + 1}", 0, tallest) for i in range(bits)]
    widths = [tokens.integer(f"the weight of row {i + 1}", 0, widest) for i in range(checks)]
    by_column = {(r, c): at for (c, r), at in _lists(tokens, heights, checks, "column").items()}
    by_row = _lists(tokens, widths, bits, "row")
    tokens.finish()
    if odd := by_row.keys() ^ by_column.keys():
        row, column = min(odd)
        message = f"only one of row {row + 1} and column {column + 1} lists the other."
        raise tokens.error(message, (by_row | by_column)[row, column])
    rows, columns = np.array(list(by_row), np.int32).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(rows), np.uint8), (rows, columns)), (checks, bits))
