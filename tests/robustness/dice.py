"""Random arguments: sound ones in odd layouts, and ways to spoil them."""

import random

import numpy as np
from fusion.ensembles import LAYOUTS, laid_out

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
DTYPES = ["?", *INTEGERS, "f2", "f4", "f8"]
EXTENTS = [0, 1, 1, 2, 3, 3, 5, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 129, 257, 1025, 4097]
ODD_INTEGERS = [0, 1, -1, 2, 3, 64, 256, 1025, 65536, 2**31, -(2**31), 2**63 - 1, -(2**63), 2**64]
ODD_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 5e-324, 1e-30, 1 - 2**-53, 1e30, 1e308, np.inf, np.nan]


class Dice(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.rng = np.random.default_rng(seed)

    def one_in(self, count):
        return self.randrange(count) == 0

    def shape(self, axes, pixels=6000):
        while np.prod(np.maximum(shape := self.choices(EXTENTS, k=axes), 1)) > pixels:
            pass
        return tuple(shape)

    def values(self, shape, dtype, top=None):
        """From 0 to `top`, in runs or as noise. Without `top`, any bits at all."""
        size, dtype = int(np.prod(shape)), np.dtype(dtype)
        if top is None:
            return self.rng.integers(0, 256, size * dtype.itemsize, "u1").view(dtype).reshape(shape)
        run = self.choice([1, 1, 9, 200])
        values = np.repeat(self.rng.random(size // run + 1), run)[:size].reshape(shape)
        return np.asarray(values * top if dtype.kind == "f" else np.rint(values * top), dtype)

    def moved(self, array):
        """In another layout. Broadcast and overlapping ones change the values too."""
        if array.ndim == 0 or array.size == 0:
            return array
        if self.one_in(6):
            repeated = [self.choice([slice(None), slice(1)]) for _ in array.shape]
            return np.broadcast_to(array[*repeated].copy(), array.shape)
        if self.one_in(12):
            line = array.flatten()[: sum(array.shape) - array.ndim + 1].copy()
            steps = [array.itemsize] * array.ndim
            return np.lib.stride_tricks.as_strided(line, array.shape, steps, writeable=False)
        if self.one_in(8):
            padded = np.pad(array, [(0, 1)] * array.ndim)
            return padded[*map(slice, array.shape)]
        moved = laid_out(array, self.choice(LAYOUTS))
        if moved.base.flags.writeable and self.one_in(2):
            moved.flags.writeable = True
        return moved

    def spoiled(self, value):
        if isinstance(value, np.ndarray):
            return self._spoiled_array(value)
        if isinstance(value, np.dtype):
            return np.dtype(self.choice([*DTYPES, ">u2", "c8", "O", "S3"]))
        if isinstance(value, list | tuple) and value:
            items, at = list(value), self.randrange(len(value))
            changes = [[], [items[at]] * 2, *[[self.spoiled(items[at])]] * 4]
            items[at : at + 1] = self.choice(changes)
            return type(value)(items)
        if isinstance(value, float):
            return self.choice(ODD_FLOATS)
        if hasattr(value, "__members__"):
            return self.choice(list(value.__members__.values()))
        return self.choice([*ODD_INTEGERS, *ODD_INTEGERS, None, "jaccard", 1.5, ()])

    def _spoiled_array(self, array):
        harm = self.choice(["layout", "layout", "dtype", "shape", "bits", "one value", "one value"])
        if harm == "layout":
            return self.moved(array)
        if harm == "dtype":
            with np.errstate(all="ignore"):
                return array.astype(self.choice([*DTYPES, "g", "c8", "O"]))
        if harm == "shape":
            shape = self.spoiled_shape(array.shape)
            return np.resize(array, shape) if array.size else np.zeros(shape, array.dtype)
        if array.dtype.kind not in "buif":
            return array
        if harm == "bits" or array.size == 0:
            return self.values(array.shape, array.dtype)
        array = array.copy()
        if array.dtype.kind == "f":
            odd = np.array(self.choice(ODD_FLOATS))
        else:
            odd = np.array(self.choice(ODD_INTEGERS[:-1]))
        with np.errstate(all="ignore"):
            array.flat[self.choice([0, -1, self.randrange(array.size)])] = odd.astype(array.dtype)
        return array

    def spoiled_shape(self, shape):
        at = self.randrange(len(shape) + 1)
        extent = shape[at] if at < len(shape) else 1
        changed = self.choice([(), (0,), (1,), (extent + 1,), (max(extent - 1, 0),), (1, extent)])
        return shape[:at] + changed + shape[at + 1 :]

    def call(self, function, *arguments, **options):
        """Calls it, now and then with an argument spoiled."""
        given = dict(enumerate(arguments)) | options
        while self.one_in(5):
            name = self.choice(list(given))
            given[name] = self.spoiled(given[name])
        return function(*[given.pop(at) for at in range(len(arguments))], **given)
