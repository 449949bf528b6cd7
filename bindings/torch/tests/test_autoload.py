"""TENON_TORCH and `tenon run`, on programs that do not import Tenon."""

import json
import sys

import _tenon_autoload
import pytest

import tenon
from support import run, run_python


def test_without_the_variable_pytorch_imports_nothing_of_the_package():
    source = "import sys, torch; print(*(name for name in sys.modules if 'tenon' in name))"
    assert run_python(source, TENON_TORCH="").stdout == "_tenon_autoload\n"


def test_a_bad_value_is_named(monkeypatch):
    monkeypatch.setenv("TENON_TORCH", "opencl")
    with pytest.raises(ValueError, match="TENON_TORCH: expected on, cuda or off, given 'opencl'"):
        _tenon_autoload.start()


def test_on_only_registers_even_if_tenon_is_what_imports_pytorch():
    run_python(
        """
        import tenon.torch, torch
        x = torch.ones(2, device=torch.accelerator.current_accelerator())
        assert tenon.torch.is_registered() and x.device.type == "tenon" and not x.is_cuda
        """,
        TENON_TORCH=" On\r",
        TENON_DEVICE="host",
    )


def test_run_redirects_and_sums_what_its_processes_did():
    source = (
        "import torch; x = torch.ones(2).cuda(1); print(x.device); x.i0(); del x; "
        "torch.cuda.empty_cache(); torch.cuda.reset_peak_memory_stats(1)"
    )
    twice = ("sh", "-c", '"$@" && "$@"', "sh", sys.executable, "-c", source)
    done = run("-m", "tenon", "run", "--json", "--device", "sim:1", "--", *twice)
    first, second, account = done.stdout.split("\n", 2)
    assert first == second == "tenon:1"
    account = json.loads(account)
    assert (account["processes"], account["unreported"]) == (2, 0)
    assert [(each["id"], each["name"]) for each in account["devices"]] == [
        ("sim:0", tenon.device("sim:0").name)
    ]
    assert account["fallbacks"]["aten::i0"] == 2


def test_run_says_so_if_a_program_stays_on_the_cpu():
    command = (sys.executable, "-c", "from torch import nn; nn.Linear(2, 2)")
    done = run("-m", "tenon", "run", "--device", "host", "--", *command)
    assert "tenon: nothing ran on a device" in done.stderr
