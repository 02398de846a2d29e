"""Short of memory or threads, and at the interpreter's exit."""

import sys

import pytest
from fusion.processes import run_python

# Raises the limit until the call succeeds. Its result is allocated first, so that what fails is
# the threads' stacks and their scratch memory.
SQUEEZE = """
    import resource
    import numpy as np, topovote as tv

    masks = np.random.default_rng(0).integers(0, 256, (64, 192, 512), np.uint8)
    out = np.empty(masks.shape[1:], bool)

    def vote(threads, out):
        return tv.hybrid_vote(masks, 40, kind="probabilities", threads=threads, out=out)

    tv.hybrid_vote(masks[:, :9, :9] > 9, 1)
    failures, before = 0, resource.getrlimit(resource.RLIMIT_AS)
    for spare in range(0, 1 << 30, 1 << 20):
        with open("/proc/self/statm") as usage:
            used = int(usage.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + spare, before[1]))
        try:
            vote({threads}, out)
            break
        except MemoryError:
            failures += 1
        finally:
            resource.setrlimit(resource.RLIMIT_AS, before)
    print(failures > 0, np.array_equal(out, vote(1, None)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
@pytest.mark.parametrize("threads", [1, 2, 8])
def test_a_failed_allocation_is_a_memory_error(threads):
    assert run_python(SQUEEZE.format(threads=threads)) == "True True"


def test_exit_right_after_a_threaded_call():
    for _ in range(3):
        printed = run_python("""
            import numpy as np, topovote as tv

            print(tv.arithmetic_vote(np.ones((9, 2000, 2000), bool), threads=32).all())
        """)
        assert printed == "True"


@pytest.mark.parametrize("side", [64, 1000], ids=["returning", "polling"])
def test_exit_while_a_daemon_thread_votes(side):
    printed = run_python(f"""
        import sys, threading, time
        import numpy as np, topovote as tv

        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        def vote_for_ever(masks):
            while True:
                tv.hybrid_vote(masks, 5, kind="probabilities", threads=2)

        masks = np.random.default_rng(0).integers(0, 256, (40, {side}, {side}), np.uint8)
        threading.Thread(target=vote_for_ever, args=[masks], daemon=True).start()
        sys.modules["slow to go"] = SlowToGo()
        time.sleep(0.1)
        print("done")
    """)
    assert printed == "done"
