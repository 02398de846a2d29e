"""What each array library needs. A library is used only once the caller has passed its arrays."""

import contextlib
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from topovote._errors import InputError, Member, Option

_Array: TypeAlias = NDArray[Any]

# With this flag, memory counts as pinned for every GPU.
_PORTABLE = 1


class Library:
    """Any library of the array API standard, such as JAX, whose arrays come through DLPack."""

    def to_numpy(self, array: Any) -> _Array:
        """A view if the array is in host memory, and else a copy."""
        if str(array.dtype) == "bfloat16":
            array = array.astype(np.float32)  # NumPy has no such type, and float32 holds it exactly
        try:
            return np.from_dlpack(array)
        except (BufferError, RuntimeError, ValueError):
            # It is on a device, or spread over several.
            return np.asarray(array)

    def like(self, result: _Array, model: Any) -> Any:
        """The result as an array of the type of `model`, on its device."""
        # JAX's `device` may be a way to shard, which suits only arrays of that shape.
        device = min(model.devices(), key=str) if hasattr(model, "devices") else model.device
        return model.__array_namespace__().asarray(result, device=device)

    def model(self, masks: Any, members: Sequence[Any], has_batch_axis: bool) -> Any:
        """The array that the result is to be like. `members` are the masks, or their one stack."""
        return next(member for member in members if library_of(member) is self)

    def destination(self, out: Any) -> _Array:
        """Where a result for `out` is to be written, before `deliver` is called."""
        raise InputError(Option("out"), f" cannot be a {type(out).__name__}, which is read-only")

    def deliver(self, result: _Array, out: Any) -> None:
        raise NotImplementedError

    def staged_dtype(self, array: Any) -> np.dtype[Any] | None:
        """Its dtype on the host, if it comes through pinned memory by the methods below."""
        return None

    def pin(self, address: int, size: int, array: Any) -> bool:
        """Pins host memory for the device of `array`, and tells whether that worked."""
        raise NotImplementedError

    def unpin(self, address: int) -> None:
        raise NotImplementedError

    def start_copy(self, array: Any, target: _Array) -> None:
        """Queues a copy behind the work on the caller's stream."""
        raise NotImplementedError

    def wait(self, array: Any) -> None:
        """Until the caller's stream on the device of `array` has done all that was queued."""
        raise NotImplementedError


class PyTorch(Library):
    """MONAI's MetaTensor is a tensor too."""

    @property
    def torch(self) -> Any:
        return sys.modules["torch"]

    def _plain(self, tensor: Any) -> Any:
        """A MetaTensor would copy its metadata at every step."""
        tensor = (tensor.as_tensor() if _has_metadata(tensor) else tensor).detach()
        return tensor.float() if tensor.dtype == self.torch.bfloat16 else tensor

    def _numpy_dtype(self, dtype: Any) -> np.dtype[Any]:
        found: np.dtype[Any] = self.torch.empty(0, dtype=dtype, device="cpu").numpy().dtype
        return found

    def to_numpy(self, array: Any) -> _Array:
        found: _Array = self._plain(array).numpy(force=True)
        return found

    def like(self, result: _Array, model: Any) -> Any:
        tensor = self.torch.from_numpy(result).to(model.device)
        if _has_metadata(model) and result.ndim > 1:
            return tensor.as_subclass(type(model)).copy_meta_from(model)
        return tensor

    def model(self, masks: Any, members: Sequence[Any], has_batch_axis: bool) -> Any:
        if _has_metadata(masks):
            is_collated = masks.is_batch and masks.affine.shape[:-2] == masks.shape[:1]
            if has_batch_axis or not is_collated:
                return masks
            # The members are the items of one batch, and each has metadata of its own.
            members = masks.unbind()
        placed = {k: member for k, member in enumerate(members) if _is_placed(member)}
        if not placed:
            described = filter(_has_metadata, members)
            return next(described, super().model(masks, members, has_batch_axis))
        (first, model), *others = placed.items()
        for number, other in others:
            if _lie_apart(model, other):
                raise InputError(
                    Member(number),
                    " has another affine than ",
                    Member(first),
                    ", so their voxels lie in other places. Invert or resample them first, or "
                    "pass as_tensor() of each to match them by index",
                )
        return model

    def destination(self, out: Any) -> _Array:
        if out.requires_grad:
            raise InputError(Option("out"), " requires a gradient, which a vote does not have")
        if out.dtype == self.torch.bfloat16:
            raise InputError(Option("out"), " is of bfloat16, which no result is")
        if out.device.type == "cpu":
            return self.to_numpy(out)
        return np.empty(out.shape, self._numpy_dtype(out.dtype))

    def deliver(self, result: _Array, out: Any) -> None:
        if out.device.type == "cpu":
            self.torch.autograd.graph.increment_version(out)
        else:
            out.copy_(self.torch.from_numpy(result))

    def staged_dtype(self, array: Any) -> np.dtype[Any] | None:
        if array.device.type != "cuda":
            return None
        is_widened = array.dtype == self.torch.bfloat16
        return np.dtype(np.float32) if is_widened else self._numpy_dtype(array.dtype)

    def pin(self, address: int, size: int, array: Any) -> bool:
        # PyTorch's own pinned tensors are rounded up in size, and stay in its cache when freed.
        with self.torch.cuda.device(array.device):
            if int(self.torch.cuda.cudart().cudaHostRegister(address, size, _PORTABLE)) == 0:
                return True
        # The next kernel reports that error, and it must not be one of the caller's.
        with contextlib.suppress(RuntimeError):
            self.torch.ones(1, device=array.device)
        return False

    def unpin(self, address: int) -> None:
        self.torch.cuda.cudart().cudaHostUnregister(address)

    def start_copy(self, array: Any, target: _Array) -> None:
        self.torch.from_numpy(target).copy_(self._plain(array), non_blocking=True)

    def wait(self, array: Any) -> None:
        self.torch.cuda.current_stream(array.device).synchronize()


class CuPy(Library):
    """DLPack would not copy into memory of ours, so its own calls do."""

    @property
    def cupy(self) -> Any:
        return sys.modules["cupy"]

    def to_numpy(self, array: Any) -> _Array:
        found: _Array = array.get()
        return found

    def like(self, result: _Array, model: Any) -> Any:
        with model.device:
            return self.cupy.asarray(result, blocking=True)

    def destination(self, out: Any) -> _Array:
        return np.empty(out.shape, out.dtype)

    def deliver(self, result: _Array, out: Any) -> None:
        with out.device:
            out[...] = self.like(result, out)

    def staged_dtype(self, array: Any) -> np.dtype[Any] | None:
        dtype: np.dtype[Any] = array.dtype
        return dtype

    def pin(self, address: int, size: int, array: Any) -> bool:
        runtime = self.cupy.cuda.runtime
        with array.device, contextlib.suppress(runtime.CUDARuntimeError):
            runtime.hostRegister(address, size, _PORTABLE)
            return True
        return False

    def unpin(self, address: int) -> None:
        self.cupy.cuda.runtime.hostUnregister(address)

    def start_copy(self, array: Any, target: _Array) -> None:
        with array.device:
            array.get(out=target, blocking=False)

    def wait(self, array: Any) -> None:
        with array.device:
            self.cupy.cuda.get_current_stream().synchronize()


def _has_metadata(tensor: Any) -> bool:
    return hasattr(tensor, "copy_meta_from")


def _affine(tensor: Any) -> _Array:
    return _PYTORCH.to_numpy(tensor.affine)


def _is_placed(tensor: Any) -> bool:
    """A MetaTensor that was given no affine has the identity."""
    if not _has_metadata(tensor):
        return False
    affine = _affine(tensor)
    return bool((affine != np.eye(affine.shape[-1])).any())


def _lie_apart(one: Any, other: Any) -> bool:
    """Whether a voxel may be over half a voxel from its counterpart."""
    ours, theirs = _affine(one), _affine(other)
    if ours.shape != theirs.shape:
        return False
    gaps = np.abs(ours - theirs)[..., :-1, :]
    farthest = gaps[..., :-1].sum(-1) * max(one.shape, default=0) + gaps[..., -1]
    return bool(farthest.max() > np.linalg.norm(ours[..., :-1, :-1], axis=-2).min() / 2)


_PYTORCH, _CUPY, _STANDARD = PyTorch(), CuPy(), Library()


def library_of(value: Any) -> Library | None:
    """None for NumPy arrays, and for all that is no array of another library."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return None
    for name, array_type, library in (("torch", "Tensor", _PYTORCH), ("cupy", "ndarray", _CUPY)):
        if isinstance(value, getattr(sys.modules.get(name), array_type, ())):
            return library
    return _STANDARD if hasattr(value, "__array_namespace__") else None


def to_numpy(value: Any) -> Any:
    """An array of another library as a NumPy array, and anything else as it is."""
    library = library_of(value)
    return value if library is None else library.to_numpy(value)
