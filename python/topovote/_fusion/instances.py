"""The consensus of instance masks, which is a vote on objects and not on pixels."""

from collections.abc import Collection, Mapping

import numpy as np

from topovote._core.instances import Instances
from topovote._fusion.method import Engine, Results
from topovote._fusion.voters import Product, Voters
from topovote._inputs.members import Array


def fuse(engine: Engine, products: Collection[Product]) -> Results:
    voters = engine.outline
    fused = Instances(voters.core, voters.members.weights, voters.threads)
    # Together the members may have more objects than their dtype can number.
    dtype = voters.decision.mask_dtype
    while fused.count() > np.iinfo(dtype).max:
        dtype = np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")
    voters.decision = voters.decision._replace(mask_dtype=dtype)
    images = [product for product in products if product != "support"]
    return (engine.paint(_paint, images, fused) if images else {}) | {"support": fused.supports()}


def _paint(voters: Voters, fused: Instances, targets: Mapping[Product, Array]) -> None:
    mask = targets["mask"] if "mask" in targets else voters.empty("mask")
    fused.write(mask, voters.threads)
    if "probability" in targets:
        by_id = np.append(0, fused.supports()).astype(np.float32)
        targets["probability"][...] = by_id[mask]
