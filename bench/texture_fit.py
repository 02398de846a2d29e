"""Fits the weights by which n_classes="auto" tells whether two classes of patches differ.

Classes are joined on the design mosaics and volumes, first as the truth says and then as the
weights so far do. The weights are those under which the right next step is likeliest: to join
two classes of one texture, or to stop if there are none.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize

from bench.texture_cases import (
    GENERATED,
    Case,
    bands,
    blocks,
    islands,
    mosaics,
    photographs,
    pieces,
    rings,
    tiled,
    volumes,
)
from topovote.texture._clustering import draws_for
from topovote.texture._codes import texture_codes
from topovote.texture._counting import Judge
from topovote.texture._embedding import embed
from topovote.texture._grid import read_grid
from topovote.texture._patches import cut_patches, default_patch_size
from topovote.texture._team import team_of

_RULES = 3
# The other signs may count only one way, and so the first rule never takes a clearer difference
# for a reason to join. That keeps the rules sensible on images unlike these.
_EITHER_WAY = ("smaller share", "patches", "volume", "constant")
_EITHER_WAY_IN_LATER_RULES = ("histogram gap", "explained")
_PENALTY = 0.15
_SLIPS = 0.002  # the share of steps that no weights are expected to get right


class Step(NamedTuple):
    signs: np.ndarray  # a row for each of the pairs of classes that are most alike
    differ: np.ndarray
    weight: float


def _design() -> Iterator[tuple[float, Iterable[Case]]]:
    """Generated textures are fewer, and a mistake on them is less excusable, so they weigh more."""
    scans, counts = photographs()["design"], list(range(1, 13))
    plain, turned = [tiled(scan) for scan in scans], [tiled(scan.T) for scan in scans]
    wrapped = [tiled(scan, "wrap") for scan in scans]
    finer = [tiled(ndimage.zoom(ndimage.gaussian_filter(s / 1, 0.6), 0.6, order=1)) for s in scans]
    generated = GENERATED["design"]
    sets = [(plain, 1280, 3), (turned, 1024, 3), (plain, 768, 3), (turned, 512, 4)]
    sets += [(wrapped, 1024, 1), (finer, 768, 2), (finer, 512, 1)]
    for number, (textures, side, repeats) in enumerate(sets):
        for noise in (0, 2):
            yield 1, mosaics(textures, side, counts * repeats, noise, seed=10 * number + noise + 10)
    yield 1, mosaics(plain, 256, counts[:5] * 12, seed=10)
    yield 1, mosaics(plain, 1024, range(13, 31), seed=13)
    yield 1, _unequal(mosaics(plain, 768, counts * 2, 2, seed=14))
    yield 2, _unequal(mosaics(generated, 512, counts[1:] * 2, seed=14))
    yield (
        2,
        _unequal(mosaics(generated[:1] * 24, 512, [2, 2, 3, 3, 4, 5, 6, 8, 12, 16], seed=15), 50),
    )
    for side in (64, 128, 320, 640):
        yield 1, mosaics(plain, side, [1] * 40, seed=12)
        yield 2, mosaics(generated, side, [1] * 12, seed=12)
    for side, most, repeats in ((1024, 12, 2), (512, 12, 4), (256, 6, 8), (128, 3, 8)):
        yield 2, mosaics(generated, side, counts[:most] * repeats, seed=10)
    for side, most, repeats in ((32, 2, 6), (48, 4, 5), (64, 6, 4), (96, 6, 3), (128, 6, 1)):
        yield 2, volumes("design", (side,) * 3, counts[:most] * repeats, seed=10)
    for shape, most in (((8, 40, 40), 2), ((12, 64, 64), 3), ((24, 128, 128), 6)):
        for case in volumes("design", shape, np.resize(counts[:most], 12).tolist(), seed=10):
            yield 2, [case._replace(spacing=(4, 1, 1))]
    others = ((bands, 8), (blocks, 12), (rings, 4), (islands, 6), (pieces, 5))
    for seed, (layout, most) in enumerate(others, 100):
        some = np.resize(counts[1:most], 16).tolist()
        yield 1, mosaics(plain, 512, some, 0, seed, layout)
        yield 1, mosaics(plain, 896, some, 2, seed, layout)
        yield 2, mosaics(generated, 448, some, 0, seed, layout)
        yield 2, volumes("design", (80,) * 3, [2, 2, 3, 3, 4, 4], seed, layout)


def _unequal(cases: Iterator[Case], step: float = 10) -> Iterator[Case]:
    """With a brightness and a contrast for each texture."""
    rng = np.random.default_rng(0)
    for image, truth, _ in cases:
        count = truth.max() + 1
        means, gains = step * rng.permutation(count), rng.uniform(0.5, 1.2, count)
        yield Case((image - np.float32(128)) * gains[truth] + means[truth], truth)


def _judge(case: Case, rng: np.random.Generator) -> tuple[Judge, np.ndarray]:
    grid = read_grid(case.image.shape, case.spacing, None)
    codes = texture_codes([case.image], grid, 1)
    patches = cut_patches(codes, default_patch_size(grid, None))
    with team_of(1) as team:
        judge = Judge.of(codes, embed(codes, patches, 1, rng, team))
    return judge, case.truth[tuple(patches.centres.T)]


def _steps(
    case: Case, weight: float, odds: Callable[[np.ndarray], np.ndarray] | None, names: list[str]
) -> Iterator[Step]:
    rng = np.random.default_rng(0 if odds is None else 1)  # another start in the second round
    judge, truth = _judge(case, rng)
    labels = judge.over_divided(draws_for(2 * judge.first_count, rng))
    while (count := labels.max() + 1) > 1:
        signs, (one, other) = judge.signs(labels), np.triu_indices(count, 1)
        names[:] = signs
        rows = np.column_stack([np.resize(s, (count, count))[one, other] for s in signs.values()])
        textures = np.array([np.bincount(truth[labels == n]).argmax() for n in range(count)])
        differ = textures[one] != textures[other]
        unlike = signs["separation"][one, other] - signs["border length"][one, other]
        order = np.argsort(unlike)
        kept = np.concatenate([order[differ[order]][:12], order[~differ[order]][:8]])
        yield Step(rows[kept], differ[kept], weight / max(np.count_nonzero(~differ), 1))
        scores = unlike + np.where(differ, 100, -100) if odds is None else odds(rows)
        if scores.min() > 0:
            return
        labels = judge.polished(
            np.where(labels == other[scores.argmin()], one[scores.argmin()], labels)
        )


def _bounds(name: str, rule: int) -> tuple[float | None, float | None]:
    if name in _EITHER_WAY or (rule and name in _EITHER_WAY_IN_LATER_RULES):
        return None, None
    return (None, 0) if name == "border length" else (0, None)


def _fit(steps: list[Step], names: list[str]) -> np.ndarray:
    """`(signs, rules)`. The last sign is the constant."""
    signs, differ = np.vstack([s.signs for s in steps]), np.hstack([s.differ for s in steps])
    owner = np.repeat(np.arange(len(steps)), [len(step.differ) for step in steps])
    weights, stops = np.array([(step.weight, step.differ.all()) for step in steps]).T
    standardise = np.diag(1 / np.append(signs[:, :-1].std(axis=0), 1))
    standardise[-1, :-1] = -signs[:, :-1].mean(axis=0) / signs[:, :-1].std(axis=0)
    signs = signs @ standardise

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        columns = flat.reshape(-1, _RULES)
        terms = np.exp((signs @ columns).clip(-40, 40))
        join = 1 / terms.sum(axis=1)
        total, right = 1 + np.bincount(owner, join), stops + np.bincount(owner, join * ~differ)
        chance = right / total
        pull = (weights * chance / (chance + _SLIPS))[owner]
        pull *= join**2 * (~differ / right[owner] - 1 / total[owner])
        penalised = np.vstack([columns[:-1], np.zeros(_RULES)])
        gradient = signs.T @ (terms * pull[:, None]) + 2 * _PENALTY * penalised
        value = -weights @ np.log(chance + _SLIPS) + _PENALTY * (penalised**2).sum()
        return value, gradient.ravel()

    starts = np.random.default_rng(0).normal(0, 0.4, (4, len(names), _RULES))
    starts[:, [0, -1]] += 2
    bounds = [_bounds(name, rule) for name in names for rule in range(_RULES)]
    fits = [
        optimize.minimize(loss, start.ravel(), jac=True, bounds=bounds, tol=1e-6)
        for start in starts
    ]
    return standardise @ min(fits, key=lambda fit: fit.fun).x.reshape(-1, _RULES)


def main() -> None:
    cases = [(case, weight) for weight, own in _design() for case in own]
    names: list[str] = []
    steps = [step for case in cases for step in _steps(*case, None, names)]
    first = _fit(steps, names)

    def odds(signs: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(signs @ first, axis=1)

    steps += [step for case in cases for step in _steps(*case, odds, names)]
    for name, weights in zip(names, _fit(steps, names).round(2) + 0, strict=True):
        print(f'    "{name}": {tuple(weights.tolist())},')


if __name__ == "__main__":
    main()
