"""What this machine offers, and the settings that make the most of it.

torch is imported where it is used, so that an exported model runs without it.
"""

import ctypes
import os
import platform
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from asc.errors import AscError

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """The number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_device(wanted: str = "auto") -> "torch.device":
    """`auto` is a CUDA GPU if there is one, else the CPU. A GPU that torch cannot use is an error."""
    import torch

    from asc.gpu_check import gpu_problem

    if wanted == "cpu":
        return torch.device("cpu")
    kind, _, number = wanted.partition(":")
    if kind not in ("auto", "gpu", "cuda") or not (number or "0").isdigit():
        raise AscError(f"The device is auto, cpu, cuda or cuda:N, not {wanted}.")
    if problem := gpu_problem(int(number) if number else None):
        raise AscError(f"{problem}\nTo use the CPU instead, give trainer.accelerator=cpu (to predict, --device cpu).")
    if wanted == "auto" and not torch.cuda.is_available():
        return torch.device("cpu")
    if int(number or 0) >= torch.cuda.device_count():
        raise AscError(f"The device {wanted} was asked for, but torch finds no such CUDA GPU.")
    return torch.device("cuda", int(number) if number else torch.cuda.current_device())


def has_bf16(device: "torch.device") -> bool:
    """Whether bf16 is native here. Where it is emulated it is far slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def describe(device: "torch.device") -> str:
    """The GPU's name, or the CPU's cores and architecture."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{cores()} CPU cores ({platform.machine()})"


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it unmaps them, and every step page-faults its tensors anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_max = -1, -2, -4  # from <malloc.h>
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(top_pad, 2**26)  # or the heaps of worker threads are still given back
        mallopt(trim_threshold, 2**31 - 1)


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, taken as they are needed. The last may be shorter."""
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


def map_on_cores(work: Callable[[Item], Result], items: Iterable[Item], most_workers: int = 64) -> Iterator[Result]:
    """`map` in threads that share the cores between them, holding only a few items at a time."""
    items = iter(items)
    first = list(islice(items, min(cores(), most_workers)))
    workers = len(first)
    if workers < 2:
        yield from map(work, chain(first, items))
        return
    pending: deque[Future[Result]] = deque()
    torch = sys.modules.get("torch")  # work that needs it has imported it
    set_threads, threads = (torch.set_num_threads, torch.get_num_threads()) if torch else (lambda _: None, 0)
    try:
        with ThreadPoolExecutor(workers, initializer=set_threads, initargs=(cores() // workers,)) as pool:
            for item in chain(first, items):
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        set_threads(threads)
