"""The votes among other threads, processes and signals."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from fusion.processes import run_python
from numpy.testing import assert_array_equal

import topovote as tv
from topovote import _runtime

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, affinity and /proc")
needs_openmp = pytest.mark.skipif(not tv.build_info()["openmp"], reason="built without OpenMP")


def noise(n, side):
    return np.random.default_rng(n).integers(0, 2, (n, side, side), np.uint8).view(bool)


def watched(call, probe):
    """What `probe` returns, over and over on another Python thread, while `call` runs."""
    seen, running, done = [], threading.Event(), threading.Event()

    def watch():
        while not done.wait(0.0005):
            if running.is_set():
                seen.append(probe())

    watcher = threading.Thread(target=watch)
    watcher.start()
    running.set()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return seen


def test_the_gil_is_released():
    masks, out = noise(48, 512), np.full((512, 512), -1, np.float32)

    def half_written():
        return out.max() >= 0 > out.min()

    def vote():
        tv.weighted_vote(masks, 5, output="probability", out=out, threads=1)

    assert any(watched(vote, half_written))


def test_calls_from_several_python_threads_do_not_mix():
    jobs = [(noise(n, 200), radius) for n in (3, 8, 17) for radius in (None, 1, 6)] * 3
    expected = [tv.hybrid_vote(*job, threads=1) for job in jobs]
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda job: tv.hybrid_vote(*job, threads=2), jobs)
    for result, alone in zip(results, expected, strict=True):
        assert_array_equal(result, alone)


@linux_only
@pytest.mark.parametrize(
    "options",
    [
        "radius=5, threads=1",
        "radius=5, threads=2",
        "radius=900, threads=2",
        "threads=2",
        "regions=np.eye(2048, dtype=int), threads=1",
    ],
)
def test_ctrl_c_stops_a_long_call_within_a_second(options):
    # Processor time, since a loaded machine may keep the whole process waiting.
    seconds = run_python(f"""
        import os, signal, threading, time
        import numpy as np, topovote as tv

        signal.signal(signal.SIGINT, signal.default_int_handler)
        rows = np.random.default_rng(0).integers(0, 256, (2048 + 600, 2048), np.uint8)
        masks = [rows[k : k + 2048] for k in range(600)]
        sent = []

        def interrupt():
            sent.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)

        threading.Timer(0.25, interrupt).start()
        try:
            tv.hybrid_vote(masks, kind="probabilities", {options})
        except KeyboardInterrupt:
            print(time.process_time() - sent[0])
        assert tv.arithmetic_vote(np.ones((2, 3, 3), bool)).all()
    """)
    assert float(seconds) < 1


FORK = """
    import ctypes, os, signal
    import numpy as np

    def vote():
        import topovote as tv
        masks = np.random.default_rng(0).random((9, 700, 700)) < 0.5
        return np.array_equal(*(tv.hybrid_vote(masks, 3, threads=count) for count in (1, 2)))

    def another_library_uses_openmp():
        body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 2, 0)

    {in_parent}()
    if os.fork() == 0:
        signal.alarm(60)
        os._exit(0 if vote() else 1)
    print(os.wait()[1], vote())
"""


@linux_only
def test_a_forked_child_can_vote():
    assert run_python(FORK.format(in_parent="vote")) == "0 True"


@linux_only
def test_a_child_can_vote_after_its_parent_used_openmp_elsewhere():
    if not any(pool["prefix"] == "libgomp" for pool in threadpoolctl.threadpool_info()):
        pytest.skip("built without GNU OpenMP")
    assert run_python(FORK.format(in_parent="another_library_uses_openmp")) == "0 True"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "20000 100000"}, 1),
        ({"cpu.max": "max 100000"}, _runtime.MAX_THREADS),
        ({"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, _runtime.MAX_THREADS),
    ],
)
def test_the_cpu_quota_is_read(tmp_path, files, cores):
    for name, text in {**files, "membership": "0::/pod/job"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _runtime.cpu_quota(tmp_path, tmp_path / "membership") == cores


def threads_started_by(call):
    def running():
        return set(os.listdir("/proc/self/task")) - {str(threading.get_native_id())}

    before = set(os.listdir("/proc/self/task"))
    return len(set().union(*watched(call, running)) - before)


@linux_only
def test_the_cpu_quota_limits_a_vote(monkeypatch):
    masks = noise(32, 700)
    assert threads_started_by(lambda: tv.hybrid_vote(masks, 5, threads=2)) > 0
    monkeypatch.setattr(_runtime, "cpu_quota", lambda: 1)
    assert threads_started_by(lambda: tv.hybrid_vote(masks, 5)) == 0


@linux_only
def test_small_inputs_run_serially():
    masks, end = noise(5, 32), time.monotonic() + 0.1

    def vote_for_a_while():
        while time.monotonic() < end:
            tv.hybrid_vote(masks, 2)

    assert threads_started_by(vote_for_a_while) == 0


@linux_only
@needs_openmp
def test_threadpoolctl_limits_a_vote():
    masks = noise(32, 700)
    with threadpoolctl.threadpool_limits(1, user_api="openmp"):
        assert threads_started_by(lambda: tv.hybrid_vote(masks, 5)) == 0


@needs_openmp
def test_omp_num_threads_is_honoured():
    code = "import topovote; print(topovote.build_info()['threads'])"
    assert run_python(code, OMP_NUM_THREADS="1") == "1"


@linux_only
def test_affinity_is_honoured():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert tv.build_info()["threads"] == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_vote_leaves_the_openmp_settings_alone():
    before = threadpoolctl.threadpool_info()
    tv.hybrid_vote(noise(9, 700), 3, threads=5)
    assert threadpoolctl.threadpool_info() == before


def test_a_hausdorff_vote_is_the_same_on_any_threads():
    y, x = np.mgrid[:300, :300]
    masks = [np.hypot(y - 150, x - centre) < 60 for centre in (90, 140, 150, 165, 230)]
    assert [tv.winner(masks, distance="hausdorff", threads=n) for n in (1, 4)] == [2, 2]
