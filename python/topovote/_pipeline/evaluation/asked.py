"""What the user asks to have scored, and which of it applies to the members."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from topovote._errors import Option, OptionError
from topovote._pipeline.evaluation.labels import Region
from topovote.io import Ensemble
from topovote.metrics._rules import Rules
from topovote.metrics._table import METRICS, Form

_DEFAULTS = ("jaccard", "dice")
_DEFAULTS_FOR_INSTANCES = ("mean_precision", "object_f1")


def form_of(ensemble: Ensemble) -> Form:
    if ensemble.has_frames:
        return Form.SERIES
    if ensemble.kind == "instances":
        return Form.INSTANCES
    is_layered = len(ensemble.stacks) > 1 or (ensemble.model and ensemble.model.has_regions)
    if ensemble.kind == "labels" or is_layered:
        return Form.LABELS
    return Form.FOREGROUND if ensemble.options["class_axis"] is None else Form.CLASSES


def check_form(metric: str, form: Form) -> None:
    takes, option = METRICS[metric].takes, Option("metric", metric)
    if form in takes:
        return
    if form is Form.INSTANCES:
        raise OptionError(option, " does not go with ", Option("kind", "instances"))
    if form is Form.SERIES:
        takers = ", ".join(name for name, each in METRICS.items() if form in each.takes)
        advice = (
            f"a series of times or channels is scored by {takers}; split it, or for slices use "
        )
        raise OptionError(advice, Option("ignore_geometry", True))
    soft = "probabilities" if Form.CLASSES in takes else "one probability per pixel"
    raise OptionError(
        option, f" takes binary masks or {soft}, and no label maps or named structures"
    )


@dataclass(frozen=True)
class Asked:
    """The `metrics` may include "all". `rules` holds the fields of `Rules` that were given.

    Attributes:
        regions: What to score, in place of every label but 0.
        background: Whether class 0 is scored too.
        in_millimetres: Whether the tolerance was said to be, so that the spacing must be known.
    """

    metrics: Sequence[str]
    rules: Mapping[str, Any]
    regions: Sequence[Region] = ()
    background: bool = False
    in_millimetres: bool = False

    def check(self, kind: str | None) -> None:
        rules = Rules(**self.rules)
        for name in self.rules:
            takers = [key for key, metric in METRICS.items() if name in metric.options]
            if not {"all", *takers} & {*self.metrics, *self._defaults(kind == "instances")}:
                listed = f" {', '.join(takers)}"
                raise OptionError(Option(name), " applies to ", Option("metric"), listed)
        for name in self.metrics:
            if name != "all" and self._lacks_tolerance(name):
                needs = (" needs ", Option("tolerance"), ", such as 2mm")
                raise OptionError(Option("metric", name), *needs)
        if len({region.name for region in self.regions}) < len(self.regions):
            raise OptionError("each ", Option("structure"), " needs a name of its own")
        if kind == "instances":
            rules.check_for_instances()
            if self.regions or self.background:
                option = Option("structure" if self.regions else "background")
                raise OptionError(option, " does not go with ", Option("kind", kind))

    def _defaults(self, of_instances: bool) -> Sequence[str]:
        return () if self.metrics else _DEFAULTS_FOR_INSTANCES if of_instances else _DEFAULTS

    def _lacks_tolerance(self, metric: str) -> bool:
        return "tolerance" in METRICS[metric].options and "tolerance" not in self.rules

    def metrics_for(self, form: Form) -> tuple[str, ...]:
        """In "all", those that do not apply are left out."""
        usable = [k for k, m in METRICS.items() if form in m.takes and not self._lacks_tolerance(k)]
        names = [name for each in self.metrics for name in (usable if each == "all" else [each])]
        for name in names:
            check_form(name, form)
        return tuple(dict.fromkeys(names or self._defaults(form is Form.INSTANCES)))
