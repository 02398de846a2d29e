"""A stand-in for a GPU, on which work runs only when its stream is awaited.

A copy on another stream than the caller's, or one that is not awaited, therefore gives stale data.
"""

import contextlib
import ctypes
import types

import numpy as np


class Stream:
    def __init__(self):
        self.queue = []

    def synchronize(self):
        while self.queue:
            self.queue.pop(0)()


class Gpu:
    def __init__(self):
        self.stream, self.current = Stream(), 0
        self.pinned, self.pins, self.can_pin = {}, 0, True
        self.pageable_copies = 0

    @contextlib.contextmanager
    def side_stream(self):
        before, self.stream = self.stream, Stream()
        yield
        self.stream = before

    def pin(self, address, size, flags):
        assert not any(a < address + size and address < a + n for a, n in self.pinned.items())
        # Fresh memory may hold anything. As NaN, it fails each test that reads it, on every run.
        ctypes.memset(address, 0xFF, size)
        if self.can_pin:
            self.pinned[address] = size
            self.pins += 1
        return 0 if self.can_pin else 2

    def unpin(self, address):
        del self.pinned[address]

    def computed(self, values):
        """Memory that is empty until the current stream has come so far."""
        memory = np.zeros_like(values)
        self.stream.queue.append(lambda: np.copyto(memory, values))
        return memory

    def download(self, memory, target, blocking):
        start = target.ctypes.data
        is_pinned = any(
            a <= start and start + target.nbytes <= a + n for a, n in self.pinned.items()
        )
        self.pageable_copies += not is_pinned
        self.stream.queue.append(lambda: np.copyto(target, memory))
        if blocking:
            self.stream.synchronize()


def cupy_on(gpu):
    """As much of CuPy as topovote calls."""

    class Device:
        def __init__(self, number):
            self.id, self.before = number, []

        def __enter__(self):
            self.before.append(gpu.current)
            gpu.current = self.id

        def __exit__(self, *error):
            gpu.current = self.before.pop()

    class Array:
        def __init__(self, memory, device):
            self.memory, self.device = memory, Device(device)
            self.shape, self.dtype = memory.shape, memory.dtype

        def __dlpack__(self, **options):
            raise BufferError("not in host memory")

        def __array__(self, *arguments, **options):
            raise TypeError("implicit conversion to a NumPy array is not allowed")

        def get(self, out=None, blocking=True):
            assert gpu.current == self.device.id
            out = np.empty_like(self.memory) if out is None else out
            gpu.download(self.memory, out, blocking)
            return out

        def __setitem__(self, where, other):
            gpu.stream.queue.append(lambda: self.memory.__setitem__(where, other.memory))

    def register(address, size, flags):
        if gpu.pin(address, size, flags):
            raise RuntimeError("out of memory")

    runtime = types.SimpleNamespace(
        hostRegister=register, hostUnregister=gpu.unpin, CUDARuntimeError=RuntimeError
    )
    return types.SimpleNamespace(
        ndarray=Array,
        asarray=lambda array, blocking: Array(array.copy(), gpu.current),
        cuda=types.SimpleNamespace(runtime=runtime, get_current_stream=lambda: gpu.stream),
    )


@contextlib.contextmanager
def pytorch_on(gpu, monkeypatch):
    """Gives a function that makes a tensor on "cuda:1" of some of the stand-in's memory."""
    import torch

    device, memories = torch.device("cuda", 1), {}

    def on_gpu(memory):
        tensor = torch.from_numpy(memory)
        memories[tensor.data_ptr()] = memory
        return tensor

    def memory_of(value):
        return memories.get(value.data_ptr()) if isinstance(value, torch.Tensor) else None

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, kinds, arguments=(), options=None):
            options, memory = options or {}, memory_of(arguments[0]) if arguments else None
            if function == torch.Tensor.device.__get__ and memory is not None:
                return device
            if function is torch.Tensor.to and arguments[1] == device:
                return on_gpu(arguments[0].numpy().copy())
            if function is torch.Tensor.copy_ and (source := memory_of(arguments[1])) is not None:
                gpu.download(source, arguments[0].numpy(), not options.get("non_blocking"))
                return arguments[0]
            if function in (torch.Tensor.numpy, torch.Tensor.__array__) and memory is not None:
                raise TypeError("can't convert cuda:1 device type tensor to numpy")
            return function(*arguments, **options)

    runtime = types.SimpleNamespace(cudaHostRegister=gpu.pin, cudaHostUnregister=gpu.unpin)
    monkeypatch.setattr(torch.cuda, "cudart", lambda: runtime)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda on: {device: gpu.stream}[on])
    with Mode():
        yield on_gpu, memory_of
