"""The simulations of the paper's section 6: the medoid under squared distance, and the mean."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.figure import Figure

import topovote as tv
from bench.cases import Array

TRIALS = 400
SIZES = (4, 16, 64, 256)
POINTS = 50
# Each has mean 0 and variance 1.
DISTRIBUTIONS = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "uniform": lambda rng, size: rng.uniform(-(3**0.5), 3**0.5, size),
    "exponential": lambda rng, size: rng.standard_exponential(size) - 1,
}
# The function, and the true x. The paper's text does not name its functions, so these are ours.
CURVES: dict[str, tuple[Callable[[Array], Array], float]] = {
    "x² at 0": (np.square, 0),
    "x² at 1": (np.square, 1),
    "exp x at 0": (np.exp, 0),
    "cos 3x at 0": (lambda x: np.cos(3 * x), 0),
    "sin x at 0": (np.sin, 0),
}
SPREADS = (1, 0.5, 0.25)


def _votes(samples: Array) -> tuple[Array, Array]:
    """The mean and the medoid of each row. Points of the plane are complex numbers."""
    winners = [row[tv.medoid(row, lambda a, b: abs(a - b) ** 2)] for row in samples.tolist()]
    return samples.mean(axis=1), np.array(winners)


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.abs(errors) ** 2)))


@functools.cache
def _on_a_line(name: str, n: int) -> tuple[Array, Array]:
    return _votes(DISTRIBUTIONS[name](np.random.default_rng(n), (TRIALS, n)))


def _on_a_curve(name: str, spread: float) -> tuple[Array, complex]:
    """Samples of the curve, and the true point."""
    function, true = CURVES[name]
    x = np.random.default_rng(0).normal(true, spread, (TRIALS, POINTS))
    return x + 1j * function(x), complex(true, function(np.array(true)))


def convergence() -> Iterator[list[str]]:
    """One dimension: √n times the RMS error, of the mean / of the medoid"""
    yield ["distribution", *(f"n = {n}" for n in SIZES)]
    for name in DISTRIBUTIONS:
        errors = [[n**0.5 * _rms(votes) for votes in _on_a_line(name, n)] for n in SIZES]
        yield [name, *(f"{mean:.2f} / {medoid:.2f}" for mean, medoid in errors)]


def curves() -> Iterator[list[str]]:
    """Two dimensions: RMS distance from the true point, of the mean / of the medoid"""
    yield ["curve", *(f"x has deviation {spread}" for spread in SPREADS)]
    for name in CURVES:
        trials = [_on_a_curve(name, spread) for spread in SPREADS]
        errors = [[_rms(votes - true) for votes in _votes(samples)] for samples, true in trials]
        yield [name, *(f"{mean:.3f} / {medoid:.3f}" for mean, medoid in errors)]


def figure() -> Figure:
    drawing = Figure((12, 6.5), layout="constrained")
    line, *planes = drawing.subplots(2, 3).flat
    for index, vote in enumerate(("mean", "medoid")):
        errors = [_rms(_on_a_line("normal", n)[index]) for n in SIZES]
        line.loglog(SIZES, errors, "o-", label=vote)
    line.set(title="one dimension, normal", xlabel="n", ylabel="RMS error")
    line.legend()
    for ax, name in zip(planes, CURVES, strict=True):
        samples, true = _on_a_curve(name, 1)
        x = true.real + np.linspace(-1.5, 1.5, 200)
        ax.plot(x, CURVES[name][0](x), c="0.7", zorder=0)
        for votes in _votes(samples[:60]):
            ax.scatter(votes.real, votes.imag, 8)
        ax.plot(true.real, true.imag, "k*", ms=12)
        ax.set_title(name)
    return drawing
