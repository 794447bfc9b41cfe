"""The manual and the docstrings: their examples, links, names and tables."""

import doctest
import importlib
import pkgutil
import re
import runpy
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial import distance
from sklearn import cluster, decomposition, metrics, mixture, neighbors

import infogeo as ig

ROOT = Path(__file__).parent.parent
MODULES = sorted({found.name for found in pkgutil.walk_packages(ig.__path__, "infogeo.")})
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])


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


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(ROOT)))
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]*))?\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_names_in_the_map_of_the_sources_exist():
    names = re.findall(r"`(.*?)`", prose(ROOT / "docs" / "sources.md"))
    assert len(attrgetter(*names)(ig)) > 50


def test_index_of_the_api_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "api.py"))
    assert tool["INDEX"].read_text("utf-8") == tool["index"](), "Run: python tools/api.py"


def equivalents(library):
    """The two expressions of each row, in a table of the conventions."""
    section = prose(ROOT / "docs" / "conventions.md").split(f"## From {library}")[1].split("##")[0]
    rows = re.findall(r"(?m)^\| `(.*?)` \| `(.*?)` \|", section)
    assert len(rows) == section.count("\n| ") - 1
    return rows


@pytest.fixture
def names(rng):
    p, q, x = rng.gamma(2, size=(3, 20))
    X, Y = rng.uniform(1, 2, (2, 60, 3)) + np.repeat([[9, 0, 0], [0, 0, 9]], 30, axis=0)
    modules = {"special": special, "stats": stats, "distance": distance, "metrics": metrics}
    modules |= {"np": np, "ig": ig, "f": ig.families, "decomposition": decomposition}
    classes = vars(cluster) | vars(mixture) | vars(neighbors) | vars(ig.estimators)
    return classes | modules | {"p": p, "q": q, "x": x, "X": X, "Y": Y}


@pytest.mark.parametrize(("theirs", "ours"), equivalents("SciPy"))
def test_conventions_of_scipy(theirs, ours, names):
    theirs, ours = eval(theirs, names), eval(ours, names)
    if isinstance(ours, ig.families.Distribution):
        density = theirs.pdf if hasattr(theirs.dist, "pdf") else theirs.pmf
        theirs, ours = density([1, 2, 7]), ours.pdf([1, 2, 7])
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)


@pytest.mark.parametrize(("theirs", "ours"), equivalents("scikit-learn"))
def test_conventions_of_scikit_learn(theirs, ours, names):
    # The two clusters are so far apart that every start finds them, but in either order.
    theirs, ours = eval(theirs, names), eval(ours, names)
    assert np.shape(ours) == np.shape(theirs)
    if np.asarray(ours).dtype.kind == "f":
        theirs, ours = np.sort(theirs, axis=None), np.sort(ours, axis=None)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
