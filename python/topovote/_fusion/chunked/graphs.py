"""Dask arrays from tasks. An array of no axes and dtype object stands for one lazy object."""

import operator
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import flatten, get_dependencies, istask
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from topovote._fusion.chunked.layout import Chunks, Lazy, with_layers
from topovote._inputs.members import Array

_MERGED_AT_ONCE = 16


def new_name(step: str) -> str:
    return f"topovote-{step}-{uuid.uuid4().hex}"


def from_tasks(
    name: str, tasks: Iterable[Any], inputs: Sequence[Lazy], chunks: Chunks, dtype: Any
) -> Lazy:
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, inputs)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def derive(
    value: Lazy, work: Callable[..., Any], like: Array | None = None, also: Lazy | None = None
) -> Lazy:
    """`work` on one lazy object, or two. The result is another, or an array `like` that given."""
    name, shape = new_name("decide"), () if like is None else like.shape
    inputs = [value] if also is None else [value, also]
    task = Task((name, *(0,) * len(shape)), work, *(TaskRef((each.name,)) for each in inputs))
    chunks = tuple((extent,) for extent in shape)
    return from_tasks(name, [task], inputs, chunks, object if like is None else like.dtype)


def boxed(value: Lazy) -> Lazy:
    """One lazy object as an array of one entry, which can be computed together with others."""

    def box(found: Any) -> Array:
        array = np.empty(1, object)
        array[0] = found
        return array

    return derive(value, box, np.empty(1, object))


def item(parts: Lazy, index: int) -> Lazy:
    """One entry of the tuple in each block."""
    meta = np.empty((0,) * parts.ndim, object)
    return parts.map_blocks(operator.itemgetter(index), name=new_name("item"), meta=meta)


def assembled(
    parts: Lazy,
    pixels_of: Callable[[Any], Array],
    chunks: Chunks,
    dtype: Any,
    layer_axis: int | None,
    check: Lazy | None,
) -> Lazy:
    """An array from the object in each block. Its last block waits for `check`, which may raise.

    No other block waits, so none is held in memory for long.
    """
    name = new_name("result")
    tasks = [
        Task((name, *with_layers(index, layer_axis, 0)), pixels_of, TaskRef((parts.name, *index)))
        for index in np.ndindex(*parts.numblocks)
    ]
    if check is None:
        return from_tasks(name, tasks, [parts], chunks, dtype)
    tasks[-1] = Task(tasks[-1].key, _first, tasks[-1], TaskRef((check.name,)))
    return from_tasks(name, tasks, [parts, check], chunks, dtype)


def merged(parts: Lazy, merge: Callable[[list[Any]], Any]) -> Lazy:
    """One lazy object from those in the blocks of `parts`, merged a few at a time."""
    name, keys = new_name("total"), list(flatten(parts.__dask_keys__()))
    tasks: list[Any] = []
    while len(keys) > _MERGED_AT_ONCE:
        groups = [keys[at : at + _MERGED_AT_ONCE] for at in range(0, len(keys), _MERGED_AT_ONCE)]
        keys = [(f"merge-{name}", len(tasks) + number) for number in range(len(groups))]
        for key, group in zip(keys, groups, strict=True):
            tasks.append(Task(key, merge, List(*map(TaskRef, group))))
    tasks.append(Task((name,), merge, List(*map(TaskRef, keys))))
    return from_tasks(name, tasks, [parts], (), object)


def anew(arrays: Sequence[Lazy], after: Lazy) -> list[Lazy]:
    """The same arrays, computed once more when the lazy object `after` is there.

    `dask.graph_manipulation.bind` is meant for this, but leaves the tasks of `stack`, `rechunk`
    and slicing tied to the originals, so that every chunk stays in memory.
    """
    graph = HighLevelGraph.merge(*(array.dask for array in arrays))
    needed = dict(graph.cull(set(flatten([array.__dask_keys__() for array in arrays]))))
    nodes = {key: task for key in needed if (task := _as_task(key, needed)) is not None}
    name = new_name("again")
    renamed = {key: (name, number) for number, key in enumerate(nodes)}
    tasks = {}
    for key, new_key in renamed.items():
        task = nodes[key].substitute(renamed, key=new_key)
        if not any(each in renamed for each in nodes[key].dependencies):
            task = Task(new_key, _first, task, TaskRef((after.name,)))
        tasks[new_key] = task
    copies = HighLevelGraph.from_collections(name, tasks, [*arrays, after])
    results = []
    for array in arrays:
        own = new_name("member")
        keys = flatten(array.__dask_keys__())
        aliases = {(own, *key[1:]): Alias((own, *key[1:]), renamed.get(key, key)) for key in keys}
        whole = HighLevelGraph(
            {**copies.layers, own: aliases}, {**copies.dependencies, own: {name, array.name}}
        )
        results.append(da.Array(whole, own, array.chunks, meta=array))
    return results


def _as_task(key: Any, graph: Mapping[Any, Any]) -> Any:
    """None for data and for the futures of persisted arrays, which are there already."""
    node = graph[key]
    if isinstance(node, Task | Alias):
        return None if key in node.dependencies else node
    needs = [each for each in get_dependencies(graph, key) if each != key]
    if isinstance(node, DataNode) or not (needs or (isinstance(node, tuple) and istask(node))):
        return None
    return Task(key, partial(_compute_tuple, key, node, needs), *map(TaskRef, needs))


def _compute_tuple(key: Any, node: Any, needs: Sequence[Any], *values: Any) -> Any:
    """Dask still writes some tasks as tuples, and only a scheduler of its own can read those."""
    given = {need: DataNode(need, value) for need, value in zip(needs, values, strict=True)}
    return dask.get(given | {key: node}, key)


def _first(value: Any, _: Any) -> Any:
    return value
