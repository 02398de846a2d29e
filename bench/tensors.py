"""The mean of probabilities against one read and NumPy, and votes on tensors against PyTorch.

Run ``python -m bench.tensors``. The rows "monai" and "cuda" need MONAI and a GPU, and are skipped
without them.
"""

import importlib.util
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import topovote as tv
from bench.cases import MissingData
from bench.measure import Line, report, side_by_side, speedup

ORGANS = (5, 14, 128, 160, 160)


def need(module):
    if not importlib.util.find_spec(module):
        raise MissingData(f"{module} is not installed")
    return importlib.import_module(module)


def noise(shape, dtype=np.float32, has_classes=False):
    values = np.random.default_rng(0).random(shape, np.float32)
    if has_classes:
        values /= values.sum(axis=1, keepdims=True)
    if np.dtype(dtype).kind == "u":
        values *= np.iinfo(dtype).max
    return values.astype(dtype, copy=False)


def organ_logits():
    """Blocks of one class each, shifted in each member, under noise."""
    _, classes, *shape = ORGANS
    rng = np.random.default_rng(0)
    labels = np.kron(rng.integers(classes, size=[n // 32 for n in shape]), np.ones((32,) * 3, int))
    logits = rng.standard_normal(ORGANS, np.float32)
    for k, member in enumerate(logits):
        member += np.float32(6) * (
            np.roll(labels, k, k % 3) == np.arange(classes).reshape(-1, 1, 1, 1)
        )
    return logits


def read_once(members, pool):
    """The quickest pass that NumPy has, on as many threads as the vote uses."""
    parts = np.array_split(members.reshape(-1).view(np.uint8), tv.build_info()["threads"])
    return max(pool.map(np.max, parts))


def numpy_vote(members, has_classes):
    mean = members.mean(axis=0, dtype=np.promote_types(members.dtype, np.float32))
    one = np.iinfo(members.dtype).max if members.dtype.kind == "u" else 1
    return mean.argmax(axis=0) if has_classes else mean >= one / 2


def means() -> Iterator[Line]:
    """Every input is noise, and is several times the size of the cache."""
    with ThreadPoolExecutor(tv.build_info()["threads"]) as pool:
        for shape, dtype in [
            (ORGANS, "f4"),
            (ORGANS, "u1"),
            ((5, 4096, 4096), "f4"),
            ((15, 2048, 2048), "f4"),
            ((40, 2048, 2048), "f4"),
            ((100, 1024, 1024), "f4"),
            ((15, 2048, 2048), "f8"),
            ((15, 4096, 4096), "f2"),
            ((15, 4096, 4096), "u1"),
        ]:
            has_classes = len(shape) > 3
            members = noise(shape, dtype, has_classes)
            options = {"kind": "probabilities", "class_axis": 0 if has_classes else None}
            ours, read, plain = side_by_side(
                partial(tv.arithmetic_vote, members, **options),
                partial(read_once, members, pool),
                partial(numpy_vote, members, has_classes),
                seconds=0.2,
            )
            work = f"{' x '.join(map(str, shape))}, {members.dtype}"
            reads = ours.seconds / read.seconds
            yield Line(
                work, ours, f"one read: {read}", f"{reads:.2f} reads", "<= 1.4", reads <= 1.4
            )
            yield speedup(work, ours, "NumPy", plain, 1)


def monai() -> Iterator[Line]:
    torch, transforms = need("torch"), need("monai").transforms
    logits = list(torch.from_numpy(organ_logits()))
    soft = [member.softmax(0) for member in logits]
    labels = [member.argmax(0, keepdim=True).float() for member in logits]
    mean, vote = transforms.MeanEnsemble(), transforms.VoteEnsemble(ORGANS[1])
    ours = partial(tv.arithmetic_vote, class_axis=0, keepdims=True)
    for work, our_call, their_call in [
        ("probabilities to a mask", lambda: ours(soft), lambda: mean(soft).argmax(0, True)),
        (
            "probabilities to their mean",
            lambda: ours(soft, output="probability"),
            lambda: mean(soft),
        ),
        (
            "logits to a mask",
            lambda: ours(logits, logits=True),
            lambda: mean([each.softmax(0) for each in logits]).argmax(0, True),
        ),
        (
            "logits to the mean probabilities",
            lambda: ours(logits, logits=True, output="probability"),
            lambda: mean([each.softmax(0) for each in logits]),
        ),
        ("label maps", lambda: ours(labels), lambda: vote(labels)),
    ]:
        # As arrays, the results do not count towards the memory.
        mine, theirs = side_by_side(
            lambda f=our_call: f().numpy(), lambda f=their_call: f().numpy()
        )
        line = speedup(work, mine, "MONAI", theirs, 3)
        line.met &= mine.megabytes < theirs.megabytes
        yield line


def batches() -> Iterator[Line]:
    members = noise((5, 64, 4, 128, 128))
    options = {"logits": True, "radius": 2}
    ours, loop = side_by_side(
        lambda: tv.hybrid_vote(members, batch_axis=0, class_axis=1, **options),
        lambda: np.stack(
            [tv.hybrid_vote(members[:, k], class_axis=0, **options) for k in range(64)]
        ),
    )
    assert np.array_equal(ours.result, loop.result)
    yield speedup("64 items of 5 x 4 x 128 x 128, hybrid", ours, "a loop", loop)


def pytorch_hybrid_vote(members, radius):
    """With a box filter for each pair."""
    torch = need("torch")
    count, soft = len(members), members.float()
    masses = ((soft - 0.2) / 0.6).clamp(0, 1)

    def box(image):
        return torch.nn.functional.avg_pool2d(image[None], 2 * radius + 1, 1, radius)[0]

    areas, scores = [box(mass) for mass in masses], torch.ones_like(soft)
    for i in range(count):
        for j in range(i):
            both = box(torch.minimum(masses[i], masses[j]))
            either = areas[i] + areas[j] - both
            jaccard = torch.where(either > 0, both / either, 1)
            scores[i] += jaccard
            scores[j] += jaccard
    kept = scores >= count / 2
    kept |= ~kept.any(0)
    return (soft * kept).sum(0) / kept.sum(0) >= 0.5


def curved_lines(torch, device, side=2048):
    """Fifteen members that each draw the same thin curves a little elsewhere."""
    y, x = torch.meshgrid(*[torch.arange(side, device=device)] * 2, indexing="ij")
    distances = [((y + 40 * (x / 90 + k / 50).sin() + k / 7) % 80 - 40).abs() for k in range(15)]
    return (2 * (3 - torch.stack(distances))).sigmoid()


def cuda() -> Iterator[Line]:
    torch = need("torch")
    if not torch.cuda.is_available():
        raise MissingData("there is no GPU")

    def finished(vote, members):
        result = vote(members, 10)
        torch.cuda.synchronize()
        return result

    soft = curved_lines(torch, "cuda")
    for name, members, target in (("hard", soft >= 0.5, 5), ("float32", soft, 2.5)):
        ours, theirs = side_by_side(
            partial(finished, tv.hybrid_vote, members),
            partial(finished, pytorch_hybrid_vote, members),
        )
        assert ours.result.device == members.device
        assert torch.equal(ours.result.cpu(), tv.hybrid_vote(members.cpu(), 10))
        yield speedup(f"15 x 2048 x 2048, {name}, radius 10", ours, "PyTorch", theirs, target)


if __name__ == "__main__":
    report({"means": means, "monai": monai, "batches": batches, "cuda": cuda}, __doc__)
