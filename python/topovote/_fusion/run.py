"""The one way from a user's masks to the products of a vote."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from topovote._errors import InputError, Option, OptionError
from topovote._fusion import sums, ties
from topovote._fusion.in_memory import InMemory
from topovote._fusion.method import Engine, Images, Method, Results, Vote
from topovote._fusion.options import DEFAULTS
from topovote._fusion.voters import Product, Voters
from topovote._inputs.decide import from_dtypes
from topovote._inputs.kinds import Decision, Kind, as_known
from topovote._inputs.looking import guess_and_check
from topovote._inputs.members import Array, Masks, Members, find_chunks, is_chunked, scaled_weights
from topovote._inputs.numbers import must_be
from topovote._runtime import thread_count

Result = TypeVar("Result")


def on_engine(
    work: Callable[[Engine], Result],
    vote: Vote,
    masks: Masks,
    kind: Any = None,
    class_axis: int | None = None,
    threads: int | None = None,
    out: Array | None = None,
    needs_kind: bool = False,
    abstain: float | None = None,
) -> Result:
    """`work` on the masks, in memory or in chunks, as they come.

    `needs_kind` says that its result differs between binary masks and label maps of one label.
    """
    declared, class_axis = as_known(masks, kind, class_axis)
    vote.check_kind(declared)
    lower_wins, regions = getattr(masks, "lower_wins", False), vote["regions"]
    is_selection = not getattr(masks, "sums_to_one", True)
    masks, in_chunks = find_chunks(masks)
    if in_chunks or (regions is not None and is_chunked(regions)):
        if declared is Kind.INSTANCES:
            refusal = " needs whole members, so it cannot work in chunks"
            raise InputError(Option("kind", "instances"), refusal)
        # Only here, because it loads Dask.
        from topovote._fusion.chunked.engine import InChunks

        needs_kind |= vote.method.tells_kinds_apart or "cutoff" in vote.options
        engine = InChunks(vote, masks, declared, class_axis, threads, out, needs_kind, abstain)
        vote.check_kind(engine.outline.kind)
        return work(engine)
    members, cores = Members(masks, class_axis, vote["weights"], abstain), thread_count(threads)

    def work_as(decision: Decision) -> Result:
        vote.check_kind(decision.kind)
        if lower_wins:
            decision = decision._replace(lower_wins=True)
        return work(InMemory(Voters(members, decision, vote["cutoff"], cores, regions), out))

    if is_selection and (known := from_dtypes(members.dtypes, members.classes, Kind.PROBABILITIES)):
        return work_as(known)
    return guess_and_check(members, declared, cores, work_as)


def run(
    vote: Vote,
    masks: Masks,
    products: Collection[Product],
    kind: Any = None,
    class_axis: int | None = None,
    threads: int | None = None,
    out: Array | None = None,
    abstain: float | None = None,
) -> Results:
    """Scores the members once, and makes each product. They are lazy if the masks are chunked."""

    def work(engine: Engine) -> Results:
        members = engine.outline.members
        if "n_select" in vote.options:
            vote.check_count(members.total)
        results = ties.fuse(engine, vote, products)
        if len(members) < members.total:
            for product in results.keys() & {"winner", "scores", "kept"}:
                results[product] = _in_callers_numbering(results[product], members, product)
        return results

    needs_kind = "probability" in products
    return on_engine(work, vote, masks, kind, class_axis, threads, out, needs_kind, abstain)


def jaccard_matrix(
    vote: Vote,
    masks: Masks,
    kind: Any = None,
    class_axis: int | None = None,
    threads: int | None = None,
    abstain: float | None = None,
) -> Array:
    """Each member against each over the whole image, with the vote's ramp or threshold.

    It is NaN for members that never speak at the same pixel. Those of weight 0 are left out.
    """

    def work(engine: Engine) -> Any:
        sums.check_scoring(engine.outline, vote, 1)
        matrix = engine.fit(partial(sums.measure, vote), sums.merge, sums.jaccard_matrix)
        members = engine.outline.members
        listed = scaled_weights(vote["weights"], members.total)[0]
        places = np.searchsorted(listed, members.numbers)

        def with_the_absent(_: Voters, found: Array) -> Array:
            whole = np.full((len(listed),) * 2, np.nan)
            whole[np.ix_(places, places)] = found
            return whole

        return engine.tell(matrix, with_the_absent, np.eye(len(listed)))

    result: Array = on_engine(work, vote, masks, kind, class_axis, threads, abstain=abstain)
    return result


def given_vote(method: Method, arguments: Mapping[str, Any]) -> Vote:
    """The vote that the arguments of a public function ask for."""
    names = arguments.keys() & method.options
    options = {n: arguments[n] for n in names if arguments[n] is not DEFAULTS[n]}
    images = Images(arguments["images"], arguments["target"]) if method.needs_images else None
    return Vote(method, options, images=images)


def product_of(output: object) -> Product:
    if not isinstance(output, str) or output not in ("mask", "probability"):
        raise must_be("output", "'mask' or 'probability'", output)
    return "mask" if output == "mask" else "probability"


def run_public(
    method: Method, arguments: Mapping[str, Any], product: Product | None = None
) -> Array:
    """One product for a public function, which passes its ``locals()`` as `arguments`."""
    product = product or product_of(arguments["output"])
    reading = [arguments.get(name) for name in ("kind", "class_axis", "threads", "out", "abstain")]
    vote = given_vote(method, arguments)
    if product != "mask" and ties.label_of(vote) is not None:
        raise OptionError(Option("ties"), " has no effect with ", Option("output", product))
    result: Array = run(vote, arguments["masks"], (product,), *reading)[product]
    return result


def _in_callers_numbering(result: Any, members: Members, product: Product) -> Any:
    """Makes room again for the members that took no part. It serves Dask arrays too."""
    if product == "winner":
        for number in sorted(set(range(members.total)) - set(members.numbers)):
            result = result + (result >= number).astype(result.dtype)
        return result
    layers = dict(zip(members.numbers, result, strict=True))
    nothing = np.zeros_like(result[0])
    return np.stack([layers.get(number, nothing) for number in range(members.total)])
