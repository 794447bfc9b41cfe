"""The words of a file, with errors that give the line."""

import itertools
import os
import re
from pathlib import Path

import numpy as np

from infogeo._checks import Array

type File = str | os.PathLike[str]

MOST_AXES = 60  # of a table; NumPy allows 64
_NUMBER = re.compile(r"(\+?(\d+(\.\d*)?|\.\d+)|-0+(\.0*)?)([eE][+-]?\d+)?", re.ASCII)


class Tokens:
    """`pattern` matches what is to be skipped, or a token in its one group."""

    def __init__(self, path: File, pattern: str = r"#.*|([^\s#]+)") -> None:
        # Comments may be in any encoding. A token that is not UTF-8 is refused when it is read.
        self.path, self.text = path, Path(path).read_text("utf-8-sig", "replace")
        self.pattern, self.place = re.compile(pattern), 0
        self.words: list[str] = list(filter(None, self.pattern.findall(self.text)))

    @property
    def left(self) -> int:
        return len(self.words) - self.place

    def error(self, message: str, place: int | None = None) -> ValueError:
        """By default, at the token last read."""
        place = self.place - 1 if place is None else place
        starts = (found.start() for found in self.pattern.finditer(self.text) if found[1])
        start = next(itertools.islice(starts, max(place, 0), None), 0)
        line = self.text.count("\n", 0, start) + 1
        return ValueError(f"{self.path}, line {line}: {message}")

    def peek(self) -> str:
        return self.words[self.place] if self.left else ""

    def word(self, what: str) -> str:
        if not self.left:
            raise self.error(f"the file ends before {what}.")
        word, self.place = self.words[self.place], self.place + 1
        if "\ufffd" in word or "\0" in word:
            raise self.error("this is not UTF-8 text.")
        return word

    def integer(self, what: str, low: int = 0, high: int = 10**18) -> int:
        word = self.word(what)
        if not (word.isascii() and word.isdigit() and len(word) < 20):
            raise self.error(f"{what} is {word[:40]!r}, but must be a whole number.")
        if not low <= int(word) <= high:
            bounds = f"at least {low}" if int(word) < low else f"at most {high}"
            raise self.error(f"{what} is {word}, but must be {bounds}.")
        return int(word)

    def length(self, what: str, low: int = 0) -> int:
        """The number of things to come, for which the file must have room."""
        if (length := self.integer(what, low)) > self.left:
            raise self.error(f"{what} is {length}, but the file ends after {self.left} more words.")
        return length

    def weights(self, count: int, what: str) -> Array:
        words = self.words[self.place : self.place + count]
        if len(words) < count:
            raise self.error(f"the file ends within {what}.", len(self.words) - 1)
        values = np.array([float(w) if _NUMBER.fullmatch(w) else np.nan for w in words])
        if not np.isfinite(values).all():
            wrong = int(np.isfinite(values).argmin())
            message = f"{what} has {words[wrong][:40]!r}, which is not a finite number, at least 0."
            raise self.error(message, self.place + wrong)
        self.place += count
        return values

    def finish(self) -> None:
        if self.left:
            raise self.error(f"the file should end before {self.peek()[:40]!r}.", self.place)
