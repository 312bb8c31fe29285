"""Finds an NVIDIA GPU that the installed torch cannot use, and names the build that can."""

import os
import re
import shlex
import subprocess
import sys
import warnings
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

import torch

_OLDEST_DRIVER = {"12": 525, "13": 580}  # by CUDA's major version
_MAXWELL, _TURING, _BLACKWELL = 50, 75, 100  # compute capabilities


class Gpu(NamedTuple):
    """A card. `capability` is 70 for 7.0, and `driver` is the major version; None where unknown."""

    name: str
    capability: int | None
    driver: int | None


@cache
def gpu_problem(index: int | None = None) -> str | None:
    """Why torch cannot use GPU `index` (by default, any visible one) and what mends it. None if all is well."""
    if torch.version.hip or _gpus_are_hidden():
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's own advice leaves torchaudio broken
        return _missing_kernels(index) if torch.cuda.is_available() else _unseen_gpu()


def _gpus_are_hidden() -> bool:
    """CUDA stops at the first entry that names no device, such as "" or "-1"."""
    return not re.match(r"\s*(\d|GPU-|MIG-)", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))


def _missing_kernels(index: int | None) -> str | None:
    """torch calls such a GPU available, and fails at its first operation."""
    count = torch.cuda.device_count()
    for number in range(count):
        if index not in (None, number):
            continue
        major, minor = torch.cuda.get_device_capability(number)
        capability = 10 * major + minor
        if _has_kernels(capability):
            continue
        listed = _listed_gpu()
        gpu = Gpu(torch.cuda.get_device_name(number), capability, listed.driver if listed else None)
        problem = f"torch {torch.__version__} has no kernels for the {gpu.name} (compute capability {major}.{minor})."
        if count > 1:
            problem += f" It is GPU {number} of those visible; CUDA_VISIBLE_DEVICES can leave it out."
        return f"{problem} {_remedy(gpu)}"
    return None


def _has_kernels(capability: int) -> bool:
    """Machine code (sm) also runs on later cards of its generation, and PTX (compute) on all later cards."""
    builds = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    for kind, built_for in builds:
        same_generation = int(built_for) // 10 == capability // 10
        if int(built_for) <= capability and (same_generation or kind == "compute"):
            return True
    return not builds


def _unseen_gpu() -> str | None:
    gpu = _listed_gpu()
    if gpu is None:
        return None
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is built without CUDA, so it cannot use the {gpu.name}. {_remedy(gpu)}"
    needed = _OLDEST_DRIVER.get(torch.version.cuda.partition(".")[0], 0)
    if gpu.driver and gpu.driver < needed:
        return (
            f"torch {torch.__version__} cannot use the {gpu.name}: CUDA {torch.version.cuda} needs NVIDIA driver "
            f"{needed} or newer, and this machine has {gpu.driver}. {_remedy(gpu)}"
        )
    return (
        f"nvidia-smi lists the {gpu.name} with driver {gpu.driver}, but torch {torch.__version__} finds no GPU. "
        'Check CUDA_VISIBLE_DEVICES; `python -c "import torch; torch.cuda.init()"` shows the cause.'
    )


def _listed_gpu() -> Gpu | None:
    """The first card according to the driver, which knows it whatever torch is installed."""
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):  # old drivers lack compute_cap
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        try:
            answer = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)
        except (OSError, subprocess.TimeoutExpired):
            return None
        row = re.search(r"^(.+?), (\d+)[\d.]*(?:, (\d+)\.(\d))?", answer.stdout, re.MULTILINE)
        if row and answer.returncode == 0:
            name, driver, major, minor = row.groups()
            return Gpu(name, int(major + minor) if major else None, int(driver))
    return None


def _remedy(gpu: Gpu) -> str:
    """Follows the CUDA support matrix in PyTorch's RELEASE.md, keeping to the indexes that also hold torchaudio."""
    if gpu.capability and gpu.capability < _MAXWELL:
        return "No torch from 2.11 on supports this card."
    has_cuda_13 = gpu.driver is None or gpu.driver >= _OLDEST_DRIVER["13"]
    if gpu.capability and gpu.capability >= _TURING and has_cuda_13:
        index, needed = "cu130", _OLDEST_DRIVER["13"]
    elif gpu.capability and gpu.capability >= _BLACKWELL:
        index, needed = "cu128", 570
    else:
        index, needed = "cu126", _OLDEST_DRIVER["12"]

    packages = ["torch", "torchaudio"]
    wanted = ['"torch>=2.11"', '"torchaudio>=2.11"']
    if find_spec("torchvision"):  # timm brings it, and it too must match torch's CUDA version
        packages.append("torchvision")
        wanted.append("torchvision")
    advice = "Install a build that fits:"
    if gpu.driver and gpu.driver < needed:
        advice = f"Update the driver to {needed} or newer, then install a build that fits:"
    pip = f"{shlex.quote(sys.executable)} -m pip"
    # Without the first command, pip takes the installed build for the one that is asked for.
    return (
        f"{advice}\n  {pip} uninstall -y {' '.join(packages)}\n"
        f"  {pip} install {' '.join(wanted)} --index-url https://download.pytorch.org/whl/{index}"
    )
