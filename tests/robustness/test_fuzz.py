"""A seeded fuzz. $TOPOVOTE_FUZZ_SEEDS, as FIRST:END, runs more of it, or one seed again."""

import os

import pytest
from robustness import fuzz_api, fuzz_bindings
from robustness.dice import Dice

import topovote as tv

SEEDS = range(*map(int, os.environ.get("TOPOVOTE_FUZZ_SEEDS", "0:100").split(":")))
REFUSALS = dict.fromkeys(fuzz_api.TARGETS, (ValueError,))
REFUSALS |= dict.fromkeys(
    fuzz_bindings.TARGETS, (ValueError, TypeError, IndexError, RuntimeError, MemoryError)
)


def is_accepted(target, seed):
    dice = Dice(seed)
    with tv.use_instruction_set(Dice(seed + 1).choice(tv.build_info()["instruction_sets"])):
        try:
            target(dice)
        except REFUSALS[target]:
            return False
    return True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("target", REFUSALS, ids=lambda target: target.__name__)
def test_random_calls_are_served_or_refused(target, capsys):
    accepted = 0
    for seed in SEEDS:
        with capsys.disabled():  # a sanitizer ends the process, and the last line names the seed
            if "TOPOVOTE_FUZZ_SEEDS" in os.environ:
                print(f"\r{target.__name__} {seed}", end=" ", flush=True)
        try:
            accepted += is_accepted(target, seed)
        except Exception as error:
            error.add_note(f"at seed {seed}")
            raise
    assert accepted >= len(SEEDS) // 10, "too few calls get past the checks"
