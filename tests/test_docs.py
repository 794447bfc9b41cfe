"""The examples in the docstrings and in the manual, and the quick start."""

import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import infogeo as ig

ROOT = Path(__file__).parent.parent
MODULES = sorted({found.name for found in pkgutil.walk_packages(ig.__path__, "infogeo.")})


def run(tests):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for test in tests:
        runner.run(test)
    assert runner.failures == 0


@pytest.mark.parametrize("name", [name for name in MODULES if "._core" not in name])
def test_docstrings(name):
    run(doctest.DocTestFinder().find(importlib.import_module(name), globs={"ig": ig, "np": np}))


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_manual(page):
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    run([doctest.DocTestParser().get_doctest(examples, {}, page.name, str(page), 0)])


def quick_start(*arguments):
    command = [sys.executable, ROOT / "examples" / "quickstart.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_quick_start():
    done = quick_start()
    assert done.stdout.count("NumPy:") == 3, done.stderr
    assert re.search(r"gzip +(bz2|lzma)", done.stdout)


def test_quick_start_on_files(tmp_path):
    p, q, text = tmp_path / "p.npy", tmp_path / "q.npy", tmp_path / "text.npy"
    np.save(p, [0.25, 0.75])
    np.save(q, [0.5, 0.5])
    text.write_text("0.5, 0.5\n")
    assert "kl_divergence(p, q) = 0.1308120359411" in quick_start(p, q).stdout
    assert "text.npy is not a .npy file" in quick_start(p, text).stderr
