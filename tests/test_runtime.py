"""Threads, forks, signals, the choice of instruction set, and the stubs of the core."""

import ast
import inspect
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import infogeo as ig
from infogeo import _threads, _variants

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")


def python(code, **environment):
    """Run code in a new interpreter. The timeout turns a hang into a failure."""
    code = "import os, numpy as np, infogeo as ig\n" + textwrap.dedent(code)
    return subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )


def large_results(rng):
    p, q = rng.gamma(0.5, size=(2, 1500, 1000)) * (rng.random((2, 1500, 1000)) < 0.999999)
    for axis in None, 0, 1:
        yield ig.beta_divergence(p, q, 0.5, axis=axis)
        yield ig.logsumexp(p.astype(np.float32), axis)
        yield ig.softmax(p, axis)
    yield ig.pairwise(p[:, :30], q[:, :30])
    yield ig.nearest(p[:, :3].round(), q[:, :3].round(), 5, "jensen_shannon")[1]


@pytest.mark.parametrize("count", [2, 7])
def test_the_same_bits_on_any_number_of_threads(count, monkeypatch):
    with ig.threads(1):
        alone = list(large_results(np.random.default_rng(1)))
    monkeypatch.setattr(os, "process_cpu_count", lambda: count)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for found, expected in zip(large_results(np.random.default_rng(1)), alone, strict=True):
        assert_array_equal(found, expected)


def test_calls_from_many_threads_at_once(rng):
    p, q = rng.random((2, 600, 600))
    blas_before = threadpool_info()

    def work(_):
        return ig.kl_divergence(p, q), ig.pairwise(p[:, :20], q[:, :20]).sum()

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(24))) == {work(0)}
    assert threadpool_info() == blas_before


def test_limits_nest_and_end(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    for setting, expected in ("3", 3), ("4,2", 4), ("99", 8), ("", 8), ("0", 8), ("many", 8):
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert _threads.thread_count() == expected
        with ig.threads(5):
            with ig.threads(1):
                assert _threads.thread_count() == 1
            assert _threads.thread_count() == 5
        assert _threads.thread_count() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_one_allowed_processor_starts_no_thread():
    done = python("""
        import threading
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        ig.kl_divergence(np.ones(10**6), 2)
        print(threading.active_count())
    """)
    assert done.stdout == "1\n", done.stderr


@posix
def test_work_goes_on_after_fork_and_at_exit():
    done = python("""
        import atexit
        p = np.ones(10**6)
        ig.total_variation(p, 3)
        if os.fork() == 0:
            print(ig.total_variation(p, 3), flush=True)
            os._exit(0)
        os.wait()
        atexit.register(lambda: print(ig.total_variation(p, 5)))
    """)
    assert done.stdout.split() == ["1000000.0", "2000000.0"], done.stderr


@posix
@pytest.mark.parametrize(
    "call",
    [
        "ig.kl_divergence(np.broadcast_to(1.0, 10**15), 2)",
        "ig.nearest(np.ones((10**5, 100)), np.ones((10**5, 100)), 1, 'jensen_shannon')",
    ],
)
def test_ctrl_c_stops_endless_work(call):
    done = python(f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(ig.total_variation(np.ones(10**6), 3))
    """)
    assert done.stdout == "1000000.0\n", done.stderr


@pytest.mark.parametrize("name", _variants.supported())
def test_the_instruction_set_can_be_chosen(name):
    done = python("ig.show_config()", INFOGEO_INSTRUCTION_SET=name)
    assert f"instruction set  {name} " in done.stdout, done.stderr
    assert f"arrays_{name}_float64" in done.stdout


def test_an_unknown_instruction_set_is_refused():
    done = python("", INFOGEO_INSTRUCTION_SET="avx1024")
    assert "ImportError: INFOGEO_INSTRUCTION_SET is 'avx1024'" in done.stderr


def assert_declared(nodes, owner):
    """Each stub exists, and a function has its parameters. Compiled constructors hide theirs."""
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            assert_declared(node.body, getattr(owner, node.name))
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("__"):
            stated = [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
            assert stated == list(inspect.signature(getattr(owner, node.name)).parameters)


@pytest.mark.parametrize("part", _variants.MODULES)
def test_the_stubs_match_the_core(part):
    module, stem = getattr(_variants.core, part), _variants.MODULES[part].partition("_")[0]
    stub = ast.parse((Path(ig.__file__).parent / "_core" / f"{stem}.pyi").read_text()).body
    assert_declared(stub, module)
    functions = {
        name
        for name, value in vars(module).items()
        if inspect.isroutine(value) and value.__module__ == module.__name__
    }
    declared = {node.name for node in stub if isinstance(node, ast.FunctionDef)}
    assert functions == declared - {"__getattr__"}
