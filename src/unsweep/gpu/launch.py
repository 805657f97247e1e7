"""How GPU kernels are written and launched.

CuPy compiles them from Python and keeps the result on disk. In a kernel, plain numbers are int32
and float32, and a variable keeps the type of its first value.
"""

import warnings
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupyx import jit

# An array on the GPU, or any value inside a kernel.
Gpu = Any

WARP = 32
THREADS = 256
WARPS = THREADS // WARP
_ALL_LANES = 0xFFFFFFFF


def _compiled(function: Callable[..., Any], device: bool) -> Any:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # "experimental"
        return jit.rawkernel(device=device)(function)


def rawkernel(function: Callable[..., None]) -> Callable[..., None]:
    """Make a kernel that is called as `kernel(grid, threads_per_block, *arguments)`."""
    compiled = _compiled(function, device=False)
    return lambda grid, threads, *arguments: compiled(grid, (threads,), arguments)


def rawkernel_part(function: Callable[..., Any]) -> Any:
    """Make a function for kernels to call. CuPy wants "rawkernel" in a decorator's name."""
    return _compiled(function, device=True)


def blocks(count: int, each: int = THREADS) -> int:
    return -(-count // each)


def upload(values: Any, dtype: type) -> Gpu:
    return cupy.asarray(np.ascontiguousarray(values, dtype))


def finish() -> None:
    """Wait for this thread's work on the GPU."""
    cupy.cuda.get_current_stream().synchronize()


@rawkernel_part
def thread_index() -> Gpu:
    return np.int32(jit.grid(1))


@rawkernel_part
def warp_and_lane() -> Gpu:
    warp = np.int32(jit.blockIdx.x * (jit.blockDim.x >> 5) + (jit.threadIdx.x >> 5))
    return warp, np.int32(jit.threadIdx.x & 31)


@rawkernel_part
def warp_sum(value: Gpu) -> Gpu:
    for step in jit.range(5, unroll=True):
        value += jit.shfl_xor_sync(_ALL_LANES, value, 1 << step)
    return value


@rawkernel_part
def warp_max(value: Gpu) -> Gpu:
    for step in jit.range(5, unroll=True):
        other = jit.shfl_xor_sync(_ALL_LANES, value, 1 << step)
        value = other if other > value else value
    return value


@rawkernel_part
def add_hit(hits: Gpu, nhits: Gpu, row: Gpu, first: Gpu, second: Gpu, third: Gpu) -> None:
    place = jit.atomic_add(nhits, 0, 1)
    if place < len(hits):
        hits[place, 0] = row
        hits[place, 1] = first
        hits[place, 2] = second
        hits[place, 3] = third


def gather_hits(
    launch: Callable[[Gpu, Gpu], None], capacity: int = 1 << 18
) -> tuple[np.ndarray, np.ndarray]:
    """Run `launch(hits, nhits)`; return the rows and the three values that it gave `add_hit`.

    They are sorted, since the order in which threads finish differs from run to run.
    """
    hits, nhits = cupy.empty((capacity, 4), np.float64), cupy.zeros(1, np.int32)
    launch(hits, nhits)
    count = int(nhits.get()[0])
    if count > capacity:
        return gather_hits(launch, count)
    found = hits[:count].get()
    found = found[np.lexsort(found.T[2::-1])]
    return found[:, 0].astype(int), found[:, 1:]
