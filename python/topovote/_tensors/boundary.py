"""The one place where the arguments of a public function become NumPy arrays, and its result
becomes an array like the members."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from topovote._core.fusion import MAX_MEMBERS
from topovote._errors import InputError, Member, Option, Part
from topovote._tensors.libraries import Library, library_of
from topovote._tensors.pinned import Block

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments: TypeAlias = dict[str, Any]
# Calls a function, once or on each part of its arrays, with arguments that hold no tensor.
Caller: TypeAlias = Callable[[Callable[..., Any], Arguments], Any]
# An argument's name, and the place in it if it is a list.
_Place: TypeAlias = tuple[str, int | None]

_PLAIN = frozenset((np.ndarray, int, float, str, bool, type(None)))
_LISTS = ("masks", "images")


def takes_tensors(caller: Caller, its_options: Collection[str]) -> Callable[[Function], Function]:
    """A decorator. A call on NumPy arrays with none of `its_options` does without the `caller`."""
    special = frozenset(its_options)

    def decorate(function: Function) -> Function:
        @functools.lru_cache(maxsize=64)
        def names_of_values(count: int, *keywords: str) -> list[str]:
            """It raises the TypeError of a call that does not fit the function."""
            signature = inspect.signature(function)
            try:
                signature.bind(*[None] * count, **dict.fromkeys(keywords))
            except TypeError as error:
                raise TypeError(f"{function.__name__}(): {error}") from None
            return list(signature.parameters)[:count]

        @functools.wraps(function)
        def call(*values: Any, **options: Any) -> Any:
            are_plain = _are_plain(values) and _are_plain(options.values())
            if are_plain and special.isdisjoint(options):
                return function(*values, **options)
            arguments = dict(zip(names_of_values(len(values), *options), values, strict=True))
            if are_plain:
                return caller(function, arguments | options)
            return _on_the_host(functools.partial(caller, function), arguments | options)

        return cast(Function, call)

    return decorate


def _are_plain(values: Iterable[Any]) -> bool:
    """Whether it shows at a glance that none is a tensor, or holds one."""
    for value in values:
        if type(value) not in _PLAIN and not (
            isinstance(value, (list, tuple)) and _PLAIN.issuperset(map(type, value))
        ):
            return False
    return True


def _on_the_host(work: Callable[[Arguments], Any], given: Arguments) -> Any:
    for name in given.keys() & _LISTS:
        given[name] = _listed(given[name])
    tensors = dict(_tensors_among(given))
    if not tensors:
        return work(given)
    arguments, like = dict(given), _result_maker(given, tensors)
    out_library, out = tensors.pop(("out", None), (None, given.get("out")))
    if out_library:
        with _blaming(("out", None)):
            arguments["out"] = out_library.destination(out)
    block, arrays = _fetch(tensors)
    for (name, number), array in arrays.items():
        if number is None:
            arguments[name] = array
            continue
        if arguments[name] is given[name]:
            arguments[name] = list(given[name])
        arguments[name][number] = array
    result = None
    try:
        result = work(arguments)
    finally:
        if block:
            # A lazy result has yet to read its members.
            block.unpin() if _is_lazy(result) else block.give_back()
    if out_library:
        out_library.deliver(result, out)
    return _converted(result, like) if out is None else out


def _listed(masks: Any) -> Any:
    """The members of an iterator may be tensors too. One that has no end is refused later."""
    is_whole = isinstance(masks, list | tuple | str | bytes | Mapping) or hasattr(masks, "shape")
    if is_whole or hasattr(masks, "__array__") or not isinstance(masks, Iterable):
        return masks
    return list(islice(masks, MAX_MEMBERS + 1))


def _tensors_among(arguments: Arguments) -> Iterator[tuple[_Place, tuple[Library, Any]]]:
    for name, value in arguments.items():
        is_list = isinstance(value, list | tuple)
        for number, each in enumerate(value) if is_list else [(None, value)]:
            if type(each) not in _PLAIN and (library := library_of(each)):
                yield (name, number), (library, each)


def _result_maker(
    arguments: Arguments, tensors: Mapping[_Place, tuple[Library, Any]]
) -> Callable[[Any], Any] | None:
    """What turns a NumPy array into one like the members, or like the mask that is scored."""
    for (name, number), (library, _) in tensors.items():
        given = arguments[name]
        if name == "masks":
            is_batch = arguments.get("batch_axis") is not None
            model = library.model(given, [given] if number is None else given, is_batch)
        elif name == "mask" and number is None:
            try:
                model = library.model(None, [given, arguments["truth"]], False)
            except InputError as error:
                raise error.naming(["mask", "truth"]) from None
        else:
            continue
        return functools.partial(library.like, model=model)
    return None


@contextlib.contextmanager
def _blaming(place: _Place) -> Iterator[None]:
    name, number = place
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        who: Part = Member(number or 0) if name == "masks" else Option(name)
        raise InputError(who, f" cannot be read as an array: {error}") from error


def _fetch(tensors: Mapping[_Place, tuple[Library, Any]]) -> tuple[Block | None, dict[_Place, Any]]:
    """Each as a NumPy array, and the pinned block in which those from a GPU lie."""
    arrays, staged = {}, {}
    for place, (library, tensor) in tensors.items():
        with _blaming(place):
            if library.staged_dtype(tensor) is None:
                arrays[place] = library.to_numpy(tensor)
            else:
                staged[place] = library, tensor
    if not staged:
        return None, arrays
    block, targets = Block.for_arrays(list(staged.values()))
    try:
        # All copies are queued before any is awaited, and all are awaited even after an error.
        with contextlib.ExitStack() as waits:
            for (place, (library, tensor)), target in zip(staged.items(), targets, strict=True):
                waits.callback(library.wait, tensor)
                with _blaming(place):
                    library.start_copy(tensor, target)
    except BaseException:
        block.unpin()
        raise
    return block, arrays | dict(zip(staged, targets, strict=True))


def _is_lazy(result: Any) -> bool:
    parts = result if type(result) is tuple else [result]
    return any(hasattr(part, "__dask_graph__") for part in parts)


def _converted(result: Any, like: Callable[[Any], Any] | None) -> Any:
    """Numbers, records and lazy arrays stay as they are."""
    if like is None:
        return result
    if type(result) in (tuple, list):
        return type(result)(_converted(part, like) for part in result)
    if type(result) is dict:
        return {key: _converted(part, like) for key, part in result.items()}
    return like(result) if type(result) is np.ndarray else result
