"""Choosing a device, against a stand-in for nvidia-smi and for what torch reports."""

import pytest
import torch

from asc import AscError
from asc.gpu_check import gpu_problem
from asc.hardware import choose_device

BUILT_FOR = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sets up one card. Returns the file in which nvidia-smi counts its calls."""

    def set_up(name, capability, driver, cuda="13.0"):
        answer = f"echo '{name}, {driver}.10.01, {capability}'"
        if driver < 510:
            answer = f"case $1 in *compute_cap*) exit 2;; esac; echo '{name}, {driver}.10'"
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho >> {tmp_path}/calls\n{answer}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        available = cuda is not None and driver >= 580
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(available))
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: BUILT_FOR)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: name)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: divmod(round(10 * capability), 10))
        return tmp_path / "calls"

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    gpu_problem.cache_clear()
    yield set_up
    gpu_problem.cache_clear()


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        (("Tesla V100", 7.0, 580), "no kernels.*torchaudio.*/cu126"),
        (("GTX 1080", 6.1, 535), "has 535.*torchaudio.*/cu126"),
        (("A100", 8.0, 550), "driver 580.*has 550.*/cu126"),
        (("RTX 5090", 12.0, 570), "/cu128"),
        (("Tesla T4", 7.5, 470), "Update the driver to 525.*/cu126"),
        (("H100", 9.0, 580, None), "without CUDA.*/cu130"),
        (("Tesla K80", 3.7, 580), "No torch"),
    ],
)
@pytest.mark.parametrize("wanted", ["auto", "cuda:0"])
def test_an_unusable_gpu_is_named_with_its_remedy(machine, card, expected, wanted):
    machine(*card)
    with pytest.raises(AscError, match=f"(?s){expected}.*trainer.accelerator=cpu.*--device cpu") as refusal:
        choose_device(wanted)
    assert card[0] in str(refusal.value)


def test_a_usable_gpu_needs_no_nvidia_smi(machine):
    calls = machine("RTX 4090", 8.9, 580)
    assert choose_device() == torch.device("cuda", 0) and not calls.exists()


@pytest.mark.parametrize("hidden", ["", "-1"])
def test_the_cpu_can_be_asked_for(machine, monkeypatch, hidden):
    calls = machine("A100", 8.0, 550)
    assert choose_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
    assert choose_device().type == "cpu" and not calls.exists()


def test_a_machine_without_a_card_is_asked_once(machine, tmp_path):
    calls = machine("A100", 8.0, 550)
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho >> {calls}\necho No devices were found\nexit 6\n")
    assert choose_device().type == "cpu"
    calls.unlink()
    assert choose_device().type == "cpu" and not calls.exists()
    (tmp_path / "nvidia-smi").unlink()
    gpu_problem.cache_clear()
    assert choose_device().type == "cpu"
