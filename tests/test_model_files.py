"""UAI, BIF and alist files: public ones with their stored answers, and damaged ones of our own."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import infogeo as ig
from infogeo import graphical as g

PUBLIC = Path(__file__).parents[2] / "shared" / "data"
TOO_LARGE = {"Grids_15", "linkage_16", "2bitcomp_5.cnf"}

UAI = """MARKOV  # a comment
3
2 3 2
2
2 1 0
1 0

6
1 2 0 4e0 5 .5
2
1 3
"""
BIF = """network "lawn" { property note = "a; b" file://c ; }
variable rain { type discrete [ 2 ] { no, /* é */ yes }; }
variable "the hose" { type discrete[2] { <5 ">=5" }; property position = (1, 2); }
variable grass { type discrete [ 2 ] { dry/Stable, table }; } // the end
probability ( rain ) { default 0.8 0.2; }
probability ( "the hose" rain ) { table 0.6 0.9 0.4 0.1; }
probability ( grass | rain, "the hose" ) {
  (yes, <5) 0.25, 0.75;
  default 0, 1;
  (no, <5) 1, 0;
}
"""
ALIST = "3 2\n2 2\n1 2 1\n2 2\n1 0\n1 2\n2 0\n1 2\n2 3\n"
SAMPLES = [(g.read_uai, UAI), (g.read_bif, BIF), (g.read_alist, ALIST)]


@pytest.fixture
def saved(tmp_path):
    def save(text, **options):
        (tmp_path / "file").write_text(text, **{"encoding": "utf-8"} | options)
        return tmp_path / "file"

    return save


def over_public(pattern):
    """With no files, the test is skipped."""
    return pytest.mark.parametrize("path", sorted(PUBLIC.glob(pattern)), ids=lambda path: path.stem)


def check_round_trip_and_bethe(model, evidence, path):
    g.write_uai(model, path)
    pairs = zip(model.factors(), g.read_uai(path).factors(), strict=True)
    for (scope, logs), (indices, again) in pairs:
        assert tuple(map(model.index, scope)) == indices
        assert np.allclose(again, logs, rtol=1e-14, atol=1e-15)
    with warnings.catch_warnings(action="ignore", category=ig.ConvergenceWarning):
        for solve, steps in (g.belief_propagation, 100), (g.cccp, 2):
            found = solve(model, evidence, max_iter=steps)
            assert_allclose(found.probabilities.sum(), len(model.variables))
            assert np.isfinite(found.log_partition)


@over_public("uai/*.uai")
def test_public_uai_files(path, tmp_path):
    model, (evidence,) = g.read_uai(path), g.read_uai_evidence(f"{path}.evid")
    check_round_trip_and_bethe(model, evidence, tmp_path / "model")
    if path.stem in TOO_LARGE:
        with pytest.raises(ValueError, match="bytes"):
            g.exact(model, evidence, max_memory=2**28)
        return
    for task in "MAR", "PR":
        g.write_uai_result(g.exact(model, evidence), tmp_path / task, task)
        ours, theirs = (p.read_text().split() for p in (tmp_path / task, Path(f"{path}.{task}")))
        assert ours[0] == theirs[0]
        assert_allclose(np.float64(ours[1:]), np.float64(theirs[1:]), atol=1e-6, rtol=1e-9)


@over_public("bif/*.bif")
def test_public_bif_files(path, tmp_path):
    model, stored = g.read_bif(path), json.loads(path.with_suffix(".json").read_text())
    check_round_trip_and_bethe(model, stored["evidence"], tmp_path / "model")
    found = g.exact(model, stored["evidence"])
    for name, marginal in stored["marginals"].items():
        assert_allclose(found.marginals[name], [marginal[s] for s in model.states[name]], atol=1e-9)
    if path.stem == "alarm":
        loopy = g.belief_propagation(model, stored["evidence"])
        assert_allclose([loopy.log_partition, found.log_partition], [-3.2104, -3.1941], atol=1e-4)
        assert_allclose(np.abs(loopy.probabilities - found.probabilities).max(), 0.025, atol=1e-3)


@over_public("alist/*.alist")
def test_public_codes_correct_an_error(path):
    checks = g.read_alist(path)
    llr = np.full(checks.shape[1], 5.0)
    llr[checks.sum(axis=0).argmax()] = -5
    found = g.decode_ldpc(checks, llr)
    assert (found.converged, found.bits.any()) == (True, False)


@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_our_own_files(saved, options):
    found = g.exact(g.read_uai(saved(UAI, **options)))
    assert_allclose(found.marginals[1], np.array([7, 12, 6.5]) / 25.5)
    assert_allclose(found.log_partition, np.log(51))
    found = g.exact(g.read_bif(saved(BIF, **options)), {"grass": "dry/Stable"})
    assert_allclose(found.marginals["rain"], np.array([0.48, 0.045]) / 0.525)
    assert found.model.states["the hose"] == ("<5", ">=5")
    for text in ALIST, ALIST.replace(" 0", ""):
        assert_array_equal(g.read_alist(saved(text, **options)).toarray(), [[1, 1, 0], [0, 1, 1]])
    for text, sets in [("0", [{}]), ("1 4 1", [{4: 1}]), ("2\n1 4 1\n1 3 0", [{4: 1}, {3: 0}])]:
        assert g.read_uai_evidence(saved(text, **options)) == sets


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (g.read_uai, "MARKOV\n99999999999999\n2", "line 2: the number of variables is"),
        (g.read_uai, "MARKOV 1\n99999999999 0", "line 2: .* must be at most"),
        (g.read_uai, UAI.replace("4e0", "4,0"), "line 9: table 0 has '4,0'"),
        (g.read_uai, UAI.replace("2 1 0", "2 1 3"), "line 5: a variable of scope 0 is 3"),
        (g.read_uai, UAI[:-3], "line 11: the file ends within table 1"),
        (g.read_bif, BIF.replace("default 0, 1;", ""), r"line 11: .* \['no', '>=5'\] is missing"),
        (g.read_bif, BIF.replace("0.25", "2.5"), "sums to 3.25"),
        (g.read_bif, BIF.replace("( rain )", "( rain | grass )"), "cycle"),
        (g.read_alist, ALIST.replace("2 3\n", "1 3\n"), "line 9: only one of row 2 and column 1"),
    ],
)
def test_faults_are_named_with_their_line(read, text, message, saved):
    with pytest.raises(ValueError, match=message):
        read(saved(text))


@pytest.mark.parametrize(("read", "text"), SAMPLES, ids=["uai", "bif", "alist"])
def test_a_damaged_file_reads_or_names_a_line(read, text, saved, rng):
    words = re.findall(r"\s+|\w+|.", text)
    extras = [*words, "", "-1", "9" * 30, "1e999", "nan", "\0", "/*", "²"]
    damaged = [text[:end] for end in range(len(text))]
    for _ in range(500):
        own = words.copy()
        for place in rng.integers(len(own), size=rng.integers(1, 3)):
            own[place] = extras[rng.integers(len(extras))]
        damaged.append("".join(own))
    messages = []
    for each in damaged:
        try:
            read(saved(each))
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > len(damaged) / 2
    assert all(re.search(r", line \d+: ", message) for message in messages)
