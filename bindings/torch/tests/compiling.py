"""What the tests of torch.compile share."""

import contextlib
import dataclasses
from unittest import mock

import torch


@contextlib.contextmanager
def planned_as_for_a_gpu():
    """A small one, so that small tensors take the ways that large ones do."""
    from tenon.torch._inductor import target

    usual = target.Target

    def gpu(*facts):
        return dataclasses.replace(usual(*facts), is_cpu=False, compute_units=2, shared_bytes=49152)

    with mock.patch.object(target, "Target", gpu):
        yield


def compiled(function, **options):
    """Afresh, whatever was compiled before."""
    torch._dynamo.reset()
    return torch.compile(function, **options)
