"""From a user's arrays and options to scores. Every public metric comes through here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from topovote._docstrings import documented_with
from topovote._errors import InputError, Option, OptionError
from topovote._inputs.kinds import Kind, KindName
from topovote._inputs.numbers import Spacing, is_integer, must_be
from topovote._inputs.truth import Ignore
from topovote.metrics._inputs import Pair
from topovote.metrics._items import on_pairs
from topovote.metrics._rules import BINS, Rules
from topovote.metrics._table import METRICS, Form

Labels: TypeAlias = Sequence[int] | Mapping[str, int | Sequence[int]] | None

_DEFAULT_RULES = Rules()
_FORMS = {Kind.LABELS: Form.LABELS, Kind.CLASSES: Form.CLASSES, Kind.INSTANCES: Form.INSTANCES}

documented = documented_with(
    {
        "mask": """array_like
            A 2D or 3D binary mask, label map or probability map. Binary masks have the one label 1,
            and probabilities are foreground from 0.5 up.""",
        "truth": """array_like
            The true mask, of the same shape. In a masked array, the masked pixels do not count.""",
        "spacing": """float or sequence of float, optional
            The size of a pixel along each axis. By default a pixel has the size 1.""",
        "percentile": """float, default 95
            Which percentile to take. 100 gives the Hausdorff distance between the edges.""",
        "pooled": """bool, default False
            Whether to take one percentile over both directions, and not the greater of two.""",
        "connectivity": """int, optional
            1 if only faces connect. By default it is the number of axes, so corners do too.""",
        "per_label": """bool, default False
            Whether to return the score of each label, in place of their mean.""",
        "labels": """sequence of int or dict, optional
            The labels to score, of which 0 may be one. A dict names them, and merges those that
            share a name, as in ``{"whole": [1, 2, 4], "enhancing": 4}``. By default, all but 0 that
            either array holds.""",
        "names": """sequence of str
            The metrics, by the names of their functions.""",
        "tolerance": """float
            How far an edge may be from the other and still be right, in the unit of `spacing`.""",
        "dilation": """int, default 0
            By how many pixels the true components are grown, to join them into lesions and to
            find the components of `mask` that belong to each.""",
        "min_volume": """float, default 0
            True lesions up to this volume, in the unit of `spacing`, do not count.""",
        "bins": """int, default 20
            Into how many equal ranges the probabilities are sorted.""",
        "class_axis": """int, optional
            The axis of `mask` that holds one probability per class. `truth` is a label map, which
            may have that axis with length 1, or is one-hot.""",
        "logits": """bool, default False
            Whether `mask` holds logits, to be read through a softmax along `class_axis`, or else
            through a sigmoid.""",
        "batch_axis": """int, optional
            The axis of `mask` that runs over a batch. Each item is scored alone, and the result is
            an array of the scores, or with `per_label` a list.""",
        "ignore": """int or sequence of int, optional
            Values of `truth` whose pixels do not count.""",
        "kind": """{"binary", "labels", "probabilities", "multilabel", "instances"}, optional
            What the values mean, in place of what the dtypes and values say. Only the scores of
            objects take instance masks. With "multilabel", each channel along `class_axis` is a
            label of its own, in `truth` too.""",
    }
)


def _regions(labels: Labels) -> dict[Any, tuple[int, ...]]:
    """The labels that each name stands for. A label in a list is its own name."""

    def checked(values: Any) -> tuple[int, ...]:
        values = list(values) if isinstance(values, Sequence) or np.ndim(values) == 1 else []
        if not values or not all(map(is_integer, values)):
            raise must_be("labels", "a list of labels, or a dict from names to labels", labels)
        return tuple(dict.fromkeys(map(int, values)))

    if isinstance(labels, Mapping) and labels:
        return {name: checked([own] if is_integer(own) else own) for name, own in labels.items()}
    return {label: (label,) for label in checked(labels)}


def _check_form(name: str, form: Form) -> None:
    if form in METRICS[name].takes:
        return
    if form is Form.INSTANCES:
        takers = ", ".join(name for name, metric in METRICS.items() if form in metric.takes)
        advice = f"score instance masks with {takers}, or their foreground with "
        raise InputError(advice, Option("kind", "binary"))
    if form is Form.CLASSES:
        raise InputError(f"{name} takes one probability per pixel: pass one class")
    raise InputError(
        f"{name} takes probabilities, and these are label maps: pass ",
        Option("kind", "probabilities"),
        " for 8- or 16-bit ones, or one class and truth == label",
    )


def _score_all(
    names: Sequence[str],
    pair: Pair,
    labels: Labels,
    per_label: bool,
    spacing: Spacing,
    rules: Rules,
) -> dict[str, Any]:
    for name in names:
        _check_form(name, _FORMS.get(pair.kind, Form.FOREGROUND))
        if "tolerance" in METRICS[name].options and rules.tolerance is None:
            raise OptionError(f"{name} needs ", Option("tolerance"))
    if labels is not None and pair.kind is Kind.INSTANCES:
        raise OptionError(Option("labels"), " does not go with ", Option("kind", "instances"))
    whole = pair.compare(spacing, rules)
    regions = {} if labels is None else _regions(labels)
    # One pass over the whole map serves all single labels.
    merged = {key: whole.merged(own) for key, own in regions.items() if len(own) > 1 or 0 in own}
    results: dict[str, Any] = {}
    for name in names:
        metric = METRICS[name]
        by_label = metric.by_label(whole) if not regions or len(merged) < len(regions) else {}
        chosen = {
            key: metric.by_label(merged[key]).get(1, metric.perfect)
            if key in merged
            else by_label.get(own[0], metric.perfect)
            for key, own in regions.items()
        } or dict(sorted(by_label.items()))
        results[name] = chosen if per_label else metric.mean(chosen)
    if "accuracy" in names and labels is None and not per_label:
        results["accuracy"] = whole.pixel_accuracy()
    return results


def score(
    name: str,
    pair: Pair,
    labels: Labels,
    per_label: bool,
    spacing: Spacing = None,
    rules: Rules = _DEFAULT_RULES,
) -> Any:
    return _score_all([name], pair, labels, per_label, spacing, rules)[name]


@documented
@on_pairs
def scores(
    mask: ArrayLike,
    truth: ArrayLike,
    names: Sequence[str],
    *,
    spacing: Spacing = None,
    tolerance: float | None = None,
    connectivity: int | None = None,
    dilation: int = 0,
    min_volume: float = 0,
    bins: int = BINS,
    class_axis: int | None = None,
    per_label: bool = False,
    labels: Labels = None,
    ignore: Ignore = None,
    kind: KindName | None = None,
    logits: bool = False,
    batch_axis: int | None = None,
) -> dict[str, Any]:
    """Work out several metrics at once, which share what they have in common.

    The distances between the edges are measured once for `hd95`, `assd` and `surface_dice`, and
    objects are matched once. Instance masks need ``kind="instances"``.

    Parameters
    ----------
    $parameters

    Returns
    -------
    dict
        For each name, what the function of that name returns.

    Examples
    --------
    >>> from topovote import metrics
    >>> metrics.scores([[1, 1, 0]], [[0, 1, 1]], ["dice", "assd", "surface_dice"], tolerance=1)
    {'dice': 0.5, 'assd': 0.5, 'surface_dice': 1.0}
    """
    if isinstance(names, str) or not all(name in METRICS for name in names):
        raise must_be("names", f"a list of some of {', '.join(METRICS)}", names)
    rules = Rules(
        tolerance, connectivity=connectivity, dilation=dilation, min_volume=min_volume, bins=bins
    )
    pair = Pair(mask, truth, kind, ignore, class_axis)
    return _score_all(names, pair, labels, per_label, spacing, rules)
