"""Each example is run, and what it finds is held against the truth or another method."""

import itertools
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage, stats
from sklearn.metrics import adjusted_rand_score

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Gives an example's variables, and what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return variables, capsys.readouterr().out

    return run


def numbers(pattern, text):
    return np.array(re.findall(pattern, text), float).squeeze()


def test_every_example_is_listed_and_tested():
    listed, tested = (EXAMPLES / "README.md").read_text(), Path(__file__).read_text("utf-8")
    for example in EXAMPLES.glob("*.py"):
        assert f"({example.name})" in listed
        assert f'run("{example.stem}"' in tested


def test_quickstart(run):
    _, printed = run("quickstart")
    assert printed.count("NumPy:") == 3
    assert re.search(r"gzip +(bz2|lzma)", printed)


def test_quickstart_on_files(run, tmp_path):
    p, q, text = tmp_path / "p.npy", tmp_path / "q.npy", tmp_path / "text.npy"
    np.save(p, [0.25, 0.75])
    np.save(q, [0.5, 0.5])
    text.write_text("0.5, 0.5\n")
    assert "kl_divergence(p, q) = 0.1308120359411" in run("quickstart", p, q)[1]
    command = [sys.executable, EXAMPLES / "quickstart.py", p, text]
    assert b"text.npy is not a .npy file" in subprocess.run(command, capture_output=True).stderr


def test_cluster_counts(run):
    seen, printed = run("cluster_counts")
    assert adjusted_rand_score(seen["truth"], seen["found"].labels) > 0.98
    ours, usual = numbers(r": ([\d.]+)%", printed)
    assert ours > 99
    assert usual < 60


def test_number_of_clusters(run):
    seen, printed = run("number_of_clusters")
    assert "finds 4 kinds" in printed
    shares, means = numbers(r"([\d.]+)% take +([\d.]+) ms", printed).T
    times = [seen["milliseconds"][seen["kinds"] == kind] for kind in range(4)]
    np.testing.assert_allclose(means, [own.mean() for own in times], rtol=0.02)
    np.testing.assert_allclose(shares, [len(own) / 30 for own in times], atol=0.3)
    components, bic = numbers(r"(?m)^ +(\d) +(\d+)$", printed).T
    assert components[bic.argmin()] == 4


def test_missing_data(run):
    seen, printed = run("missing_data")
    assert "8:00, 13:00, 18:00" in printed
    assert np.median(abs(seen["filled"] / seen["rates"] - 1)[seen["lost"]]) < 0.06
    plain, ours, best = numbers(r"from .* ([\d.]+)", printed)
    assert best < ours < 1.15 * best < plain / 4


def test_calibrate_survey(run):
    seen, printed = run("calibrate_survey")
    sample, weights = seen["sample"], seen["weights"]
    np.testing.assert_allclose(weights @ sample, seen["census"], rtol=1e-9)
    # Of the weights that meet the targets, those of least KL are the log-linear ones.
    design = np.column_stack([np.ones(len(sample)), sample])
    np.testing.assert_allclose(
        design @ np.linalg.lstsq(design, np.log(weights))[0], np.log(weights)
    )
    plain, calibrated, truth = numbers(r"Support .* ([\d.]+)%", printed)
    assert abs(calibrated - truth) < 2 < 10 < abs(plain - truth)


def test_denoise_image(run):
    seen, printed = run("denoise_image")
    before, after = numbers(r"([\d.]+)% before, ([\d.]+)% after", printed)
    assert after == pytest.approx(100 * np.mean(seen["restored"] != seen["clean"]), abs=0.005)
    assert after < before / 10
    assert after < 100 * np.mean(ndimage.median_filter(seen["noisy"], 3) != seen["clean"])


def test_denoise_an_image_from_a_file(run, tmp_path):
    halves = np.repeat([[20] * 25 + [200] * 25], 30, axis=0)
    np.save(tmp_path / "halves.npy", halves)
    seen, _ = run("denoise_image", tmp_path / "halves.npy")
    assert np.mean(seen["restored"] != (halves == 200)) < 0.02


def test_bayesian_network(run):
    seen, printed = run("bayesian_network")
    network, joint = seen["network"], {}
    for states in itertools.product(range(2), repeat=7):
        at = dict(zip(network.variables, states, strict=True))
        if at["starts"] == 1 and at["lights"] == 0:
            logs = [table[tuple(at[v] for v in scope)] for scope, table in network.factors()]
            joint[states] = np.exp(sum(logs))
    total = sum(joint.values())
    empty = sum(p for states, p in joint.items() if states[network.variables.index("tank")])
    assert f"= {total:.4g}" in printed
    assert re.search(f"empty +3.00% -> +{empty / total:.2%}", printed)
    assert tuple(seen["likeliest"]) == max(joint, key=joint.get)


def test_bayesian_network_from_a_file(run):
    _, printed = run("bayesian_network", EXAMPLES / "car.bif", "lights=dim")
    assert f"P(lights=dim) = {0.95 * 0.02 + 0.05 * 0.95:.4g}" in printed


def test_decode_ldpc(run):
    seen, printed = run("decode_ldpc")
    decibels, received, decoded = numbers(r"(\d) dB +([\d.]+)% +([\d.]+)%", printed).T
    np.testing.assert_allclose(received / 100, stats.norm.sf(10 ** (decibels / 20)), rtol=0.05)
    assert (np.diff(decoded) < 0).all()
    assert decoded[-1] == 0
    assert np.triu((seen["checks"] @ seen["checks"].T).toarray(), 1).max() == 1


def test_decode_a_code_from_a_file(run, tmp_path):
    """Sending each bit twice, with half the energy each time, is as good as no code."""
    (tmp_path / "twice.alist").write_text("2 1\n1 2\n1 1\n2\n1\n1\n1 2\n")
    _, printed = run("decode_ldpc", tmp_path / "twice.alist")
    decibels, decoded = numbers(r"(\d) dB +[\d.]+% +([\d.]+)%", printed).T
    uncoded = stats.norm.sf(np.sqrt(2 * 10 ** (decibels / 10)))
    np.testing.assert_allclose(decoded / 100, uncoded, atol=3 * np.sqrt(uncoded.max() / 200))


def test_normal_geodesics(run):
    _, printed = run("normal_geodesics")
    assert "Rao distance: 3.1329" in printed  # Han and Park's value
    t, gone = numbers(r"(?m)^ ([01]\.\d) .* ([\d.]+)$", printed).T
    np.testing.assert_allclose(gone, 3.1329 * t, atol=1e-3)
    shortest, *others = numbers(r"Length .*: ([\d.]+)", printed)
    assert shortest == 3.1329 < min(others)
