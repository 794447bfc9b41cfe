"""Every public entry, with each argument spoilt in turn: a sound result, or an error of our own.

A method that many classes inherit meets each kind of bad value once, in a class chosen at random.
Set INFOGEO_EVERY_CASE=1 to try them all, which takes minutes.
"""

import dis
import importlib
import inspect
import os
import re
import traceback
import warnings
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from calls import CALLS, numbers, write_files
from numpy.testing import assert_allclose
from scipy import sparse

import infogeo as ig
from infogeo import families as f

EVERY_CASE = bool(os.environ.get("INFOGEO_EVERY_CASE"))
#: What users are handed or derive from, and what takes no argument.
NOT_CALLED = {"ConvergenceWarning", "reference", "show_config", "ChernoffResult", "domains", "Pair"}
NOT_CALLED |= {"Distribution", "ExponentialFamily", "Fixed", "Parameter", "Potential"}
PACKAGES = "families", "manifolds", "projections", "fisher_rao", "graphical", "learning"

EXTREMES = {"nan": np.nan, "inf": np.inf, "-inf": -np.inf, "negative": -1.5, "zero": 0.0}
EXTREMES |= {"1e308": 1e308, "-1e308": -1e308, "5e-324": 5e-324}
INTEGERS = {"-1": -1, "0": 0, "99": 99, "10**15": 10**15, "2**63": 2**63, "10**400": 10**400}
STRANGERS = {"text": "one", "None": None, "True": True, "object": object(), "dict": {"one": 1}}
STRANGERS |= {"ragged": [[1, 2], [3]], "empty list": [], "complex": 1 + 2j, "pair": np.ones(2)}
#: Counts that only ask for long work.
PATIENCE = "n_init", "steps"


def _with_entry(array, value):
    changed = array.astype(np.result_type(array, np.array(value)))
    changed.flat[0] = value
    return changed


def _arrays(a):
    for label, value in (EXTREMES if a.dtype.kind == "f" else EXTREMES | INTEGERS).items():
        yield label, _with_entry(a, value)
    with np.errstate(all="ignore"):
        yield from {"all huge": a * 1e300, "all tiny": a * 1e-310, "all 0": 0 * a}.items()
    yield from {"complex": a + 1j, "text": a.astype(str), "bool": a > a.mean()}.items()
    yield "masked", np.ma.masked_array(a, np.arange(a.size).reshape(a.shape) == 0)
    yield from {"no rows": a[:0], "no columns": a[..., :0], "scalar": a.flat[0]}.items()
    yield from {
        "one row": a[:1],
        "first row": a[0],
        "more rows": np.concatenate([a, a[:1]]),
    }.items()
    yield "more columns", np.concatenate([a, a[..., :1]], axis=-1)
    yield from {"new first axis": np.stack([a] * 5), "new last axis": a[..., None]}.items()
    yield "int64", np.full(a.shape, 2**63 - 1)
    yield "huge entry", _with_entry(a, 10**400).tolist()
    if a.ndim == 2:
        yield "sparse", sparse.csr_array(a)


@cache
def _extreme_members(p):
    return list(_members(p))


def _members(p):
    yield from {"no members": p[None][:0], "other batch": p[..., None][..., [0] * 5]}.items()
    yield "one member", p[(0,) * len(p.batch_shape)]
    for name, value in p.parameters.items():
        corner = np.arange(value.size).reshape(value.shape) % (value.shape or [1])[-1] == 1
        edges = {"0": 0 * value, "1": 0 * value + 1, "corner": corner}
        edges |= {"huge": value / (np.abs(value).max() or 1) * 1e308, "tiny": value * 1e-320}
        for label, extreme in edges.items():
            with suppress(ValueError):
                yield f"{name} {label}", p.family.member(**p.parameters | {name: extreme})


def _spoilt(name, value):
    """Each bad value of an argument, with a label. A flag is only ever asked for its truth."""
    if isinstance(value, bool):
        return
    if name != "self":
        yield from STRANGERS.items()
    if isinstance(value, f.Distribution):
        yield from _extreme_members(value)
        if name != "self":
            yield from {"class": type(value), "other family": f.Cauchy(location=0, scale=1)}.items()
    elif isinstance(value, np.ndarray):
        yield from ((f"array {label}", each) for label, each in _arrays(value))
    elif isinstance(value, list | tuple) and isinstance(value[0], int):
        yield from ((f"list {label}", [each, *value[1:]]) for label, each in INTEGERS.items())
        yield from {"list nan": [np.nan, *value[1:]], "shorter": value[1:], "number": 2}.items()
    elif value is None or isinstance(value, int | float):
        yield from (EXTREMES | ({} if name in PATIENCE else INTEGERS)).items()
    elif inspect.isfunction(value) or isinstance(value, np.ufunc):
        yield "gives nan", lambda *x: np.nan * value(*x)
        yield "gives None", lambda *x: None
        yield "gives another shape", lambda *x: np.ones((7, 5))


def cases(name):
    """Every way of spoiling one argument of a call: the argument, a label and the value."""
    for argument, value in CALLS[name][1].items():
        for label, spoilt in _spoilt(argument, value):
            yield argument, label, spoilt


# Judging

#: No call may take these for numbers,
NEVER_VALID = {"nan", "text", "object", "ragged", "complex"}
NEVER_VALID |= {f"array {label}" for label in ("nan", "text", "complex", "masked")}
#: but for a file's name, a seed, names of states, a question, the mark of a missing value,
#: and numerals, which scikit-learn reads.
VALID = re.compile(
    r"\(path=text|\((rng|random_state|variables)=ragged"
    r"|^estimators.*X=array text|(contains\(theta|^(learning|estimators).*\(X)=array nan"
)
FOLLOW_IEEE = re.compile(r"^(log_?s|softmax).*\((x|theta)=array (nan|-?inf)")


def _place(error):
    """The last function of ours that an error came through, and whether the error was meant."""
    last, place = error.__traceback__, None
    for frame, _ in traceback.walk_tb(last):
        if (module := frame.f_globals.get("__name__", "")).startswith("infogeo."):
            place = f"{module.removeprefix('infogeo.')}.{frame.f_code.co_qualname}"
    while last.tb_next:
        last = last.tb_next
    is_raise = dis.opname[frame.f_code.co_code[max(last.tb_lasti, 0)]] == "RAISE_VARARGS"
    is_users = module == "calls" and place is not None
    is_the_cores = frame.f_code.co_filename.endswith(".pxi") and "arguments'" in str(error)
    return place, is_users or is_the_cores or (
        is_raise and module.startswith(("infogeo.", "sklearn."))
    )


def _bytes(value):
    return [array.tobytes() for array in numbers(value)]


def fault(name, argument, label, value):
    """What is wrong with the outcome, if anything."""
    (function, arguments), before = CALLS[name], _bytes(value)
    case = f"{name}({argument}={label})"
    try:
        found = numbers(function(**arguments | {argument: value}))
    except MemoryError:
        return None
    except Exception as error:
        place, is_meant = _place(error)
        if argument == "X" and "validate_data" in traceback.format_exc():
            return None  # scikit-learn's checks ask for its own words
        is_refusal = isinstance(error, ValueError | TypeError) or "The law fails" in str(error)
        is_of_a_file = argument == "path" and isinstance(error, OSError | TypeError)
        return (
            None if (is_meant and is_refusal) or is_of_a_file else f"{case} in {place}: {error!r}"
        )
    if _bytes(value) != before:
        return f"{case} modifies the argument"
    if FOLLOW_IEEE.search(case):
        return None
    if any(array.dtype.kind == "f" and np.isnan(array).any() for array in found):
        return f"{case} gives NaN"
    return f"{case} is accepted" if label in NEVER_VALID and not VALID.search(case) else None


#: Searches that run to their limit, left out unless every case is asked for.
SLOW = re.compile(
    r"(Separable|from_potential).*\((eta|t)=.*(1e308|all|zero|324|10\*\*15|63|int64|bool)"
    r"|(Geometry.(geodesic|parallel)|exp_map|information|enclosing_ball|Affine|fit_mixture)"
    r".*=.*(1e308|huge$|int64)|\(tol=(0|zero|5e-324)|descent\((step=5e|damping=1e)"
    r"|(Mixture|Independent)\.(geodesic|log_map|chernoff)"
)


def chosen_cases(package):
    names, seen = [name for name in CALLS if _package(name) == package], set()
    for name in np.random.default_rng(0).permutation(names).tolist():
        function = getattr(CALLS[name][0], "__func__", CALLS[name][0])
        for argument, label, value in cases(name):
            case = f"{name}({argument}={label})"
            if isinstance(value, f.Distribution) and argument in ("self", "p"):
                kind = case
            else:
                kind = argument, label, argument in ("max_iter", "callback") or function
            if EVERY_CASE or not (kind in seen or SLOW.search(case)):
                seen.add(kind)
                yield name, argument, label, value


def _package(name):
    return name.partition(".")[0] if name.startswith((*PACKAGES, "estimators")) else "infogeo"


@pytest.fixture(autouse=True)
def _files_and_no_warnings_of_convergence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files()
    warnings.simplefilter("ignore", ig.ConvergenceWarning)
    warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")


def test_every_public_name_is_called():
    called = {(_package(name), part) for name in CALLS for part in name.rstrip("'").split(".")}
    for package in "infogeo", *PACKAGES:
        module = importlib.import_module(package if package == "infogeo" else f"infogeo.{package}")
        assert not {name for name in module.__all__ if (package, name) not in called} - NOT_CALLED


@pytest.mark.parametrize("package", ["infogeo", *PACKAGES, "estimators"])
def test_bad_arguments(package):
    faults = filter(None, (fault(*case) for case in chosen_cases(package)))
    assert not "\n".join(faults)


def _other_forms(a):
    """The same numbers, laid out or typed otherwise."""
    frozen = np.asfortranarray(a[::-1].copy())[::-1]
    frozen.flags.writeable = False
    wider = a.astype(np.longdouble if a.dtype.kind == "f" else np.uint8)
    misaligned = np.frombuffer(b"-" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)
    return [a.tolist(), frozen, misaligned, a.astype(a.dtype.newbyteorder()), np.ma.array(a), wider]


@pytest.mark.parametrize("form", [None, 2], ids=["any", "misaligned"])
def test_other_forms_of_an_array_give_the_same_answer(form, rng):
    for name, (function, arguments) in CALLS.items():
        arrays = {k: a for k, a in arguments.items() if isinstance(a, np.ndarray) and a.ndim}
        if arrays and name != "learning.ying_yang":  # whose history follows the rounding
            others = {key: _other_forms(a)[form or rng.integers(6)] for key, a in arrays.items()}
            pairs = numbers(function(**arguments | others)), numbers(function(**arguments))
            for found, expected in zip(*pairs, strict=True):
                assert_allclose(found, expected, 1e-6, 1e-9, equal_nan=False, err_msg=name)


def test_a_divergence_that_overflow_has_spoilt_is_refused():
    gammas = f.Gamma(shape=3e307, rate=[4, 4e200])
    dirichlets = f.Dirichlet(concentration=[[1e-300, 2e-300], [1e20, 2e20]])
    for p in gammas, dirichlets:
        with pytest.raises(ValueError, match=r"result\[0, 1\] is undefined"):
            p.pairwise_kl()
