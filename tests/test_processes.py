"""The whole library from many threads, after fork, in joblib, short of memory, and at Ctrl-C."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import calls
import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc"),
    pytest.mark.filterwarnings("ignore::UserWarning"),  # some calls are cut short on purpose
]
TESTS = str(Path(__file__).parent)
NAMES = [name for name in calls.CALLS if name != "threads" and "write" not in name]

PRELUDE = """
import os, signal, sys, threading, numpy as np, infogeo as ig
from infogeo import families as f, fisher_rao as fr, graphical as g, learning, projections as pr
rng = np.random.default_rng(0)
x, ones = rng.uniform(1, 9, (1000, 1000)), np.ones(10**6)
def is_usable():
    return ig.total_variation(ones, 3) == 1e6 and g.infer(g.SpinModel([0])).means[0] == 0
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", TESTS, prepend=os.pathsep)
    calls.write_files()


def assert_same(found, names):
    for name, arrays, others in zip(names, found, calls.results(names), strict=True):
        for array, expected in zip(arrays, others, strict=True):
            assert_allclose(array, expected, 1e-12, equal_nan=False, err_msg=name)


def python(code):
    """A new interpreter, which an alarm ends if it hangs."""
    code = f"{PRELUDE}signal.alarm(60)\n{textwrap.dedent(code)}"
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def test_threads_share_members_models_and_sets():
    names, before = np.repeat(NAMES[::3], 2), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(6) as pool:
            found = list(pool.map(lambda name: calls.results([name])[0], names))
    finally:
        sys.setswitchinterval(before)
    assert_same(found[::2], NAMES[::3])
    assert_same(found[1::2], NAMES[::3])


def test_arguments_and_results_pass_through_joblib_workers():
    names = NAMES[1::4]
    tasks = (delayed(calls.CALLS[name][0])(**calls.CALLS[name][1]) for name in names)
    # Arrays arrive as memory maps that cannot be written to.
    assert_same(map(calls.numbers, Parallel(2, max_nbytes=300)(tasks)), names)


def test_work_goes_on_after_fork():
    code = """
        def work():
            found = learning.kmeans(x[:, :200], 3, rng=0), pr.sinkhorn(None, None, x, 1)
            gammas = f.Gamma(shape=x[0, :30], rate=1)
            return found[0].history[-1], found[1].cost, fr.pairwise(gammas).sum(), is_usable()
        expected = work()
        if not os.fork():
            signal.alarm(30)
            os._exit(not np.allclose(work(), expected, rtol=1e-12))
        print(os.wait()[1])
    """
    with python(code) as child:
        assert child.stdout.read() == "0\n"


def test_a_fork_while_another_thread_fills_a_cache():
    code = """
        class Held(g.SpinModel):
            @property
            def _terms(self):
                inside.set(), leave.wait()
                return super()._terms
        inside, leave = threading.Event(), threading.Event()
        threading.Thread(target=g.infer, args=[Held([0])]).start()
        inside.wait()
        if not os.fork():
            signal.alarm(10)
            os._exit(not is_usable())
        print(os.wait()[1])
        leave.set()
    """
    with python(code) as child:
        assert child.stdout.read() == "0\n"


def test_running_out_of_memory_is_an_error_and_no_more():
    code = """
        import resource
        grid, normals = g.SpinModel.grid((2000, 2000), 0.1, 0.2), f.Normal(mean=ones, variance=1)
        dense = g.SpinModel.from_matrix(np.ones(26), np.triu(np.ones((26, 26)), 1))
        wide = np.broadcast_to(1.0, (20_000, 20_000))
        is_usable(), x @ x
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
        for call in (
            lambda: ig.pairwise(ones[:, None]),
            lambda: normals.pairwise_kl(),
            lambda: normals.sample(1000),
            lambda: fr.pairwise(normals),
            lambda: ig.manifolds.Simplex(10**6 + 1).metric(ones),
            lambda: pr.sinkhorn(None, None, wide, 1),
            lambda: g.exact(dense),
            lambda: g.cccp(grid),
            lambda: learning.nmf(x, 10**5),
        ):
            try:
                call()
            except MemoryError:
                print(is_usable())
    """
    with python(code) as child:
        assert child.stdout.read().split() == ["True"] * 9


ENDLESS = [
    "f.Gamma(shape=0.3, rate=1).sample(10**9)",
    "f.Dirichlet(concentration=np.tile(x, (10, 1))).pairwise_kl()",
    "fr.pairwise(f.Gamma(shape=x[0], rate=x[1]))",
    "pr.sinkhorn(None, None, x, 1e-9, tol=0, max_iter=10**9)",
    "g.belief_propagation(g.SpinModel.grid(x.shape, x, 1), tol=0, max_iter=10**9)",
    "g.decode_ldpc(x[:300] < 1.5, np.zeros((100, 1000)), 10**12)",
    "learning.nmf(x, 50, tol=0, max_iter=10**9)",
]


def test_ctrl_c_stops_long_work_and_leaves_the_library_usable():
    code = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for call in {ENDLESS}:
            try:
                print("started", flush=True)
                eval(call)
            except KeyboardInterrupt:
                print(is_usable(), flush=True)
    """
    with python(code) as child:
        for call in ENDLESS:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.25)
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "True\n", call
