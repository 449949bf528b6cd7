"""Compares the samples of one OpInfo on a device with the same on the CPU."""

import random
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import tenon.torch

# Relative and absolute. PyTorch's own comparison of a device with the CPU allows 1e-3 for float32.
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-7, torch.float16: 1e-2, torch.bfloat16: 5e-2}

# Half of the samples of these have dropout. It is turned off, so that they can be compared.
WITHOUT_DROPOUT: dict[str, dict[str, object]] = {
    "nn.functional.scaled_dot_product_attention": {"dropout_p": 0.0},
    "nn.functional.multi_head_attention_forward": {"training": False},
}

# These give values and their indices. Unless it is stable, the CPU picks any among equal elements.
ANY_OF_EQUALS = {"sort", "topk", "kthvalue", "mode"}


def with_named_elements(op: Any, args: Any, kwargs: Any, results: Any) -> Any:
    """The results, but where the input has ties, with the elements that the indices name."""
    x = args[0].detach().cpu()
    if kwargs.get("stable") or x.unique().numel() == x.numel():
        return results
    place = 2 if op.name in ("topk", "kthvalue") else 1
    dim = args[place] if len(args) > place else kwargs.get("dim", -1)
    values, indices = (each.cpu() for each in results)
    indices = indices if indices.dim() == x.dim() else indices.unsqueeze(dim)
    assert indices.sort(dim).values.diff(dim=dim).all(), "an index is given twice"
    return values, x.gather(dim, indices), torch.zeros_like(results[1])


def moved(values: Any, source: torch.device, target: torch.device) -> Any:
    """Copies, with the same strides and offsets, in storages that are shared in the same way."""
    storages: dict[int, torch.UntypedStorage] = {}

    def move(value: Any) -> Any:
        if isinstance(value, str | torch.device) and str(value) == str(source):
            return target
        if not isinstance(value, torch.Tensor):
            return value
        if value.layout != torch.strided:
            return value.to(target)
        place = target if value.device == source else value.device
        storage = value.untyped_storage()
        if storage._cdata not in storages:
            storages[storage._cdata] = torch.UntypedStorage(len(storage), device=place).copy_(
                storage
            )
        copy = torch.empty(0, dtype=value.dtype, device=place)
        copy.set_(storages[storage._cdata], value.storage_offset(), value.shape, value.stride())
        torch._C._set_conj(copy, value.is_conj())
        torch._C._set_neg(copy, value.is_neg())
        return copy.requires_grad_(value.requires_grad)

    return tree_map(move, values, is_leaf=lambda value: isinstance(value, torch.Size))


def tensors_in(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def plain(op: Any, args: Any, kwargs: Any) -> Any:
    return op(*args, **kwargs)


def in_place(op: Any, args: Any, kwargs: Any) -> Any:
    result = op.inplace_variant(*args, **kwargs)
    assert result is args[0], "the in-place form returned another tensor"
    return result


def out(op: Any, args: Any, kwargs: Any) -> Any:
    """Into empty tensors, which it must resize."""
    results = op(*args, **kwargs)
    empties = [result.new_empty(0) for result in tensors_in(results)]
    op(*args, **kwargs, out=empties[0] if isinstance(results, torch.Tensor) else tuple(empties))
    return empties


def gradients(op: Any, args: Any, kwargs: Any) -> Any:
    results = [result for result in tensors_in(op(*args, **kwargs)) if result.requires_grad]
    seeded = torch.Generator().manual_seed(0)
    weights = [torch.rand(result.shape, generator=seeded).to(result) for result in results]
    inputs = [each for each in tensors_in((args, kwargs)) if each.requires_grad]
    return torch.autograd.grad(results, inputs, weights, allow_unused=True)


class Checker:
    def __init__(self, device: str, dtype: str, also: list[str], samples: int | None) -> None:
        warnings.simplefilter("ignore")
        tenon.torch.register([device])
        self.device = tenon.torch.device(device)
        self.dtype = getattr(torch, dtype)
        self.also = also
        self.samples = samples
        self.used_the_device = False
        self.operators = {op.full_name: op for op in op_db if op.supports_dtype(self.dtype, "cpu")}

    def check(self, name: str) -> tuple[str, str]:
        op = self.operators[name]
        offered = {
            out: op.supports_out,
            in_place: op.inplace_variant,
            gradients: op.supports_autograd,
        }
        ways = [plain, *(way for way in offered if offered[way] and way.__name__ in self.also)]
        fallbacks: set[str] = set()
        self.used_the_device = False
        for way in ways:
            where = "making samples"
            try:
                samples = list(op.sample_inputs(str(self.device), self.dtype, way is gradients))
                numbers = range(len(samples))
                for number in random.Random(name).sample(numbers, len(numbers))[: self.samples]:
                    where = f"sample {number}"
                    ran_on_cpu = self.compare(op, way, samples[number])
                    fallbacks.update(ran_on_cpu if way is plain else ())
            except Exception as error:
                cause = " ".join(str(error).split())[:400]
                return "failed", f"{way.__name__}, {where}: {type(error).__name__}: {cause}"
        if not self.used_the_device:
            return "failed", "no sample had a tensor on the device"
        kind = "host plugin" if fallbacks else "native"
        if any(each.startswith("aten::") for each in fallbacks):
            kind = "fallback"
        return kind, " ".join(sorted(fallbacks))

    def compare(self, op: Any, way: Callable[..., Any], sample: Any) -> list[str]:
        """Gives the operators that the device left to the CPU."""
        given = ((sample.input, *sample.args), sample.kwargs | WITHOUT_DROPOUT.get(op.name, {}))
        ours = moved(given, self.device, self.device)
        theirs = moved(given, self.device, torch.device("cpu"))
        try:
            expected = way(op, *theirs)
        except Exception:
            if way is plain:
                raise
            return []  # This sample does not suit this form.
        tenon.torch.reset_fallbacks()
        actual = way(op, *ours)
        ran_on_cpu = list(tenon.torch.fallbacks())
        torch.accelerator.synchronize()
        self.used_the_device |= any(
            each.device == self.device for each in tensors_in((ours, actual))
        )

        if op.name in ANY_OF_EQUALS and way in (plain, out):
            actual, expected = (
                with_named_elements(op, theirs[0], theirs[1], each) for each in (actual, expected)
            )

        # The arguments are compared too, as a call may change them.
        pairs = ((actual, tensors_in(ours)), (expected, tensors_in(theirs)))
        for got, wanted in zip(*map(tree_leaves, pairs), strict=True):
            if isinstance(wanted, torch.Tensor | float | complex):
                tolerance = TOLERANCES.get(self.dtype, 1e-4)
                if isinstance(wanted, torch.Tensor):
                    got, wanted = got.detach().cpu(), wanted.cpu()  # A sample may name a GPU.
                    tolerance *= wanted.is_floating_point() or wanted.is_complex()
                torch.testing.assert_close(
                    got, wanted, rtol=tolerance, atol=tolerance, equal_nan=True
                )
            else:
                assert got == wanted, f"{got} is not {wanted}"
        return ran_on_cpu
