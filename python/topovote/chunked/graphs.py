"""Dask arrays from tasks. An array of no axes and dtype object stands for one lazy object."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from topovote._members import Array
from topovote.chunked.layout import Chunks, Lazy

_MERGED_AT_ONCE = 16


def new_name(step: str) -> str:
    return f"topovote-{step}-{uuid.uuid4().hex}"


def from_tasks(
    name: str, tasks: Iterable[Any], inputs: Sequence[Lazy], chunks: Chunks, dtype: Any
) -> Lazy:
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, inputs)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def derive(value: Lazy, work: Callable[[Any], Any], like: Array | None = None) -> Lazy:
    """`work` on one lazy object. The result is another, or an array `like` the one given."""
    name, shape = new_name("decide"), () if like is None else like.shape
    task = Task((name, *(0,) * len(shape)), work, TaskRef((value.name,)))
    chunks = tuple((extent,) for extent in shape)
    return from_tasks(name, [task], [value], chunks, object if like is None else like.dtype)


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
    nodes = convert_legacy_graph(graph.cull(set(flatten([a.__dask_keys__() for a in arrays]))))
    name = new_name("again")
    # Data and the futures of persisted arrays are there already.
    computed = [key for key, node in nodes.items() if not isinstance(node, DataNode)]
    renamed = {key: (name, number) for number, key in enumerate(computed)}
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


def _first(value: Any, _: Any) -> Any:
    return value
