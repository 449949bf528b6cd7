"""PyTorch's settings reach kernels. Those of aten_kernels.c add 1 if deterministic, 2 for TF32."""

from collections.abc import Iterator

import pytest
import torch

import tenon


@pytest.fixture(autouse=True)
def usual_settings() -> Iterator[None]:
    yield
    torch.use_deterministic_algorithms(False)
    torch.set_float32_matmul_precision("highest")


def options(host: torch.device) -> list[float]:
    """As a mapped operator sees them, and as one that the plugin defines does."""
    row = torch.zeros(1, 997, device=host)
    return [(row @ row.T).item(), row[0, :1].sinc().item() - 100]


def test_determinism_and_precision_hold_for_each_call(host: torch.device) -> None:
    assert options(host) == [0, 0]
    torch.use_deterministic_algorithms(True)
    assert options(host) == [1, 1]
    for precision, expected in [("high", 3), ("highest", 1), ("medium", 3)]:
        torch.set_float32_matmul_precision(precision)
        assert options(host) == [expected, expected]
    assert not any(tenon.current_call_options())


def test_the_settings_of_cuda_allow_tf32_however_they_are_mixed(host: torch.device) -> None:
    torch.backends.cuda.matmul.allow_tf32 = True
    assert options(host) == [2, 2]
    torch.backends.cuda.matmul.fp32_precision = "ieee"
    assert options(host) == [0, 0]


def test_convolutions_follow_the_settings_of_cudnn(host: torch.device) -> None:
    x = torch.zeros(1, 997, 1, device=host)
    for allow_tf32, deterministic in [(False, False), (True, False), (False, True)]:
        with torch.backends.cudnn.flags(True, deterministic=deterministic, allow_tf32=allow_tf32):
            assert torch.conv1d(x, x).item() == deterministic + 2 * allow_tf32
            assert options(host) == [0, 0]


def test_tenons_own_scope_is_kept(host: torch.device) -> None:
    torch.use_deterministic_algorithms(True)
    with tenon.call_options(allow_tf32=True):
        assert options(host) == [3, 3]


def test_no_fallback_forbids_pytorchs_cpu_too(host: torch.device) -> None:
    x = torch.eye(2, device=host)
    with tenon.call_options(no_fallback=True):
        assert (x + x).tolist() == [[2, 0], [0, 2]]
        with pytest.raises(RuntimeError, match="options forbid running it on the CPU"):
            torch.linalg.eigh(x)
    assert torch.linalg.eigh(x).eigenvalues.tolist() == [1, 1]
