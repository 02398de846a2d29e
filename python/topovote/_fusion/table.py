"""The table of methods. The library, the command line, `evaluate` and recipes all read it."""

from collections.abc import Collection

from topovote._fusion import arithmetic, consensus, joint, ranking, simple, staple
from topovote._fusion.method import Method
from topovote._inputs.kinds import Kind
from topovote._inputs.numbers import must_be

_OF_ALL = ("weights", "cutoff")
_OF_SCORES = ("radius", "regions", "distance", "ramp", "hard", "spacing", *_OF_ALL)

CONSENSUS = Method(
    "consensus", consensus.fuse, ("weights", "ties"), offers=("scores",), kinds=tuple(Kind)
)
ARITHMETIC = Method(
    "arithmetic", arithmetic.fuse, ("ties", *_OF_ALL), offers=("disagreement",), is_a_mean=True
)
TOPOLOGICAL = Method(
    "topological",
    ranking.fuse,
    _OF_SCORES,
    ranking.check,
    offers=("scores", "winner"),
    drops="but one",
    is_a_mean=True,
)
HYBRID = Method(
    "hybrid",
    ranking.fuse,
    ("threshold", "n_select", "ties", *_OF_SCORES),
    ranking.check,
    offers=("scores",),
    drops="badly",
    is_a_mean=True,
)
WEIGHTED = Method(
    "weighted",
    ranking.fuse,
    ("power", "ties", *_OF_SCORES),
    ranking.check,
    offers=("scores",),
    is_a_mean=True,
)
STAPLE = Method(
    "staple",
    staple.fuse,
    ("tolerance", "max_iterations", "ties", *_OF_ALL),
    hardens=True,
    tells_kinds_apart=True,
)
SIMPLE = Method(
    "simple",
    simple.fuse,
    ("alpha", "reconsider", "ties", *_OF_ALL),
    drops="badly",
    hardens=True,
    tells_kinds_apart=True,
)
JOINT = Method(
    "joint",
    joint.fuse,
    ("patch_radius", "search_radius", "cutoff", "ties"),
    kinds=(Kind.BINARY, Kind.LABELS),
    hardens=True,
    works_in_chunks=False,
    needs_images=True,
)

METHODS = {
    m.name: m for m in (ARITHMETIC, TOPOLOGICAL, HYBRID, WEIGHTED, CONSENSUS, STAPLE, SIMPLE, JOINT)
}


def default_method(options: Collection[str]) -> Method:
    """The method of a run that names none, and gives these options."""
    return CONSENSUS if set(options) <= set(CONSENSUS.options) else HYBRID


def method_named(name: object) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise must_be("method", f"one of {', '.join(METHODS)}", name)
    return METHODS[name]
