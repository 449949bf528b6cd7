"""Compares the samples of one OpInfo on a device with the same on the CPU."""

import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

import torch
from torch.testing._internal import common_methods_invocations
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import compiling
import tenon.torch

# Relative and absolute. PyTorch's own comparison of a device with the CPU allows 1e-3 for float32.
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-7, torch.float16: 1e-2, torch.bfloat16: 5e-2}

# Half of the samples of these have dropout. It is turned off, so that they can be compared.
WITHOUT_DROPOUT: dict[str, dict[str, object]] = {
    "nn.functional.scaled_dot_product_attention": {"dropout_p": 0.0},
    "nn.functional.multi_head_attention_forward": {"training": False},
}

# Unless it is stable, the CPU picks any among equal elements.
ANY_OF_EQUALS = {"sort", "argsort", "msort", "topk", "kthvalue", "mode"}

# PyTorch's formulas for their gradients cancel terms of 1e3 or more, so that in float32 the CPU too
# misses the float64 result by more than the tolerance. A device may be four times as far off.
ILL_CONDITIONED = {"linalg.householder_product", "logcumsumexp"}

# PyTorch reshapes their `out` before a device sees it, and refuses a transposed one on the CPU too.
OUT_IS_FOLDED = {"matmul", "nn.functional.linear"}

# As on CUDA, their statistics of halves are float32. The CPU's are halves.
WIDE_STATISTICS = {
    "_batch_norm_with_update",
    "_native_batch_norm_legit",
    "native_batch_norm",
    "native_group_norm",
    "native_layer_norm",
}


def whichever_of_equals(op: Any, way: Any, args: Any, kwargs: Any, results: Any) -> Any:
    """The results, but where the input has ties, what does not depend on how they are broken."""
    x = args[0].detach().cpu()
    distinct, kinds = x.unique(return_inverse=True)
    if kwargs.get("stable") or len(distinct) == x.numel():
        return results
    results = [each.cpu() for each in tensors_in(results)]
    if way is gradients:
        return kinds.flatten().bincount(results[0].flatten().double())
    if op.name == "msort":
        return results
    place = 2 if op.name in ("topk", "kthvalue") else 1
    dim = args[place] if len(args) > place else kwargs.get("dim", -1)
    indices = results[-1] if results[-1].dim() == x.dim() else results[-1].unsqueeze(dim)
    assert indices.sort(dim).values.diff(dim=dim).all(), "an index is given twice"
    return *results[:-1], x.gather(dim, indices), torch.zeros_like(results[-1])


def moved(values: Any, source: torch.device, target: torch.device) -> Any:
    """Copies, with the same strides and offsets, in storages that are shared in the same way."""
    storages: dict[int, torch.UntypedStorage] = {}

    @cache  # A tensor that is given twice stays one. Tensors are hashed by identity.
    def move_tensor(value: torch.Tensor) -> torch.Tensor:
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

    def move(value: Any) -> Any:
        if isinstance(value, str | torch.device) and str(value) == str(source):
            return target
        return move_tensor(value) if isinstance(value, torch.Tensor) else value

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


def gapped(like: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Ones, and a view into them that is transposed, gapped and offset."""
    whole = like.new_ones([size + 1 for size in reversed(like.shape)] + [2])
    view = whole[(*[slice(1, None)] * like.dim(), 1)]
    return whole, view.permute(list(reversed(range(like.dim()))))


def views(op: Any, args: Any, kwargs: Any) -> Any:
    """Into views, whose gaps it must leave. The CPU gets none, as some of its kernels do not."""
    results = op(*args, **kwargs)
    wholes, outs = zip(*map(gapped, tensors_in(results)), strict=True)
    outs = tuple(each.contiguous() if each.is_cpu else each for each in outs)
    op(*args, **kwargs, out=outs[0] if isinstance(results, torch.Tensor) else outs)
    written = [each.clone() for each in outs]
    for whole, view in zip(wholes, outs, strict=True):
        view.fill_(1)
        assert whole.cpu().eq(1).all(), "it wrote into a gap"
    return written


def compiled(op: Any) -> Any:
    function = op.get_op()
    made = compiling.compiled(lambda *args, **kwargs: function(*args, **kwargs))
    made.inplace_variant = torch.compile(
        lambda *args, **kwargs: op.inplace_variant(*args, **kwargs)
    )
    return made


def gradients(op: Any, args: Any, kwargs: Any) -> Any:
    results = [result for result in tensors_in(op(*args, **kwargs)) if result.requires_grad]
    seeded = torch.Generator().manual_seed(0)
    # Every float dtype holds these exactly.
    weights = [
        (torch.randint(1, 65, each.shape, generator=seeded) / 64).to(each) for each in results
    ]
    inputs = [each for each in tensors_in((args, kwargs)) if each.requires_grad]
    return torch.autograd.grad(results, inputs, weights, allow_unused=True)


def in_float64(values: Any, dtype: torch.dtype) -> Any:
    def widen(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.dtype in (dtype, torch.float32):
            return value.detach().double().requires_grad_(value.requires_grad)
        return torch.float64 if value is dtype else value

    return tree_map(widen, values, is_leaf=lambda value: isinstance(value, torch.Size))


def arguments_of(op: Any, sample: Any) -> Any:
    return (sample.input, *sample.args), sample.kwargs | WITHOUT_DROPOUT.get(op.name, {})


def is_refused(op: Any, args: Any, kwargs: Any) -> bool:
    try:
        op(*args, **kwargs)
        torch.accelerator.synchronize()
    except Exception:
        with suppress(RuntimeError):
            torch.accelerator.synchronize()  # Or the next call would hear of this one's fault.
        return True
    return False


class Checker:
    def __init__(self, device: str, dtype: str, also: list[str], samples: int | None) -> None:
        warnings.simplefilter("ignore")
        tenon.torch.register([device])
        torch._C._set_cudnn_allow_tf32(False)  # OpInfo has frozen the public flag.
        self.device = tenon.torch.device(device)
        self.dtype = getattr(torch, dtype)
        self.also = also
        self.samples = samples
        self.compiles = self.used_the_device = False
        self.operators = {op.full_name: op for op in op_db if op.supports_dtype(self.dtype, "cpu")}

    def compile_from_now_on(self) -> None:
        """OpInfo's wrapper for seeds cannot be traced. No sample that is compared draws."""
        common_methods_invocations.wrapper_set_seed = lambda op, *args, **kwargs: op(
            *args, **kwargs
        )
        self.compiles = True

    def check(self, name: str) -> tuple[str, str]:
        op = self.operators[name]
        offered = {
            out: op.supports_out,
            views: op.supports_out and op.name not in OUT_IS_FOLDED,
            in_place: op.inplace_variant,
            gradients: op.supports_autograd and self.dtype.is_floating_point,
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
                    sample = samples[number].noncontiguous() if way is views else samples[number]
                    fallbacks.update(self.compare(op, way, sample))
            except Exception as error:
                cause = " ".join(str(error).split())[:400]
                return "failed", f"{way.__name__}, {where}: {type(error).__name__}: {cause}"
        if "errors" in self.also and (taken := list(self.wrong_calls_taken(op))):
            return "failed", f"errors: only the CPU refuses {', '.join(taken)}"
        if not self.used_the_device:
            return "failed", "no sample had a tensor on the device"
        kind = "host plugin" if fallbacks else "native"
        if any(each.startswith("aten::") for each in fallbacks):
            kind = "fallback"
        return kind, " ".join(sorted(fallbacks))

    def wrong_calls_taken(self, op: Any) -> Iterator[str]:
        wrong = {}
        for number, each in enumerate(op.error_inputs("cpu") if op.error_inputs_func else ()):
            wrong[f"error input {number} ({each.error_regex})"] = each.sample_input
        for dtype in (torch.bool, torch.int64, torch.float32):
            if not any(op.supports_dtype(dtype, place) for place in ("cpu", "cuda")):
                with suppress(Exception):  # Not every operator can make such samples.
                    for number, sample in enumerate(islice(op.sample_inputs("cpu", dtype), 4)):
                        wrong[f"sample {number} in {dtype}"] = sample
        for name, sample in wrong.items():
            given = arguments_of(op, sample)
            ours = moved(given, torch.device("cpu"), self.device)
            if is_refused(op, *given) and not is_refused(op, *ours):
                yield name

    def compare(self, op: Any, way: Callable[..., Any], sample: Any) -> list[str]:
        """Gives the operators that the device left to the CPU."""
        given = arguments_of(op, sample)
        ours = moved(given, self.device, self.device)
        theirs = moved(given, self.device, torch.device("cpu"))
        try:
            expected = way(op, *theirs)
        except Exception:
            if way is plain:
                raise
            return []  # This sample does not suit this form.
        tenon.torch.reset_fallbacks()
        actual = way(compiled(op) if self.compiles else op, *ours)
        ran_on_cpu = list(tenon.torch.fallbacks())
        torch.accelerator.synchronize()
        self.used_the_device |= any(
            each.device == self.device for each in tensors_in((ours, actual))
        )

        if op.name in ANY_OF_EQUALS:
            actual, expected = (
                whichever_of_equals(op, way, *theirs, each) for each in (actual, expected)
            )

        # The arguments are compared too, as a call may change them.
        actual, expected = (actual, tensors_in(ours)), (expected, tensors_in(theirs))
        try:
            self.assert_close(op, actual, expected)
        except AssertionError:
            # The CPU may be the one that is off, so its result in float64 has the last word.
            wide = in_float64(moved(given, self.device, torch.device("cpu")), self.dtype)
            exact = tree_leaves((way(op, *wide), tensors_in(wide)))
            pairs = list(zip(exact, tree_leaves(expected), strict=True))
            slack = 0.0
            if way is gradients and op.name in ILL_CONDITIONED:
                slack = 4 * max((a - b).abs().max().item() for a, b in pairs if a.numel())
            rounded = [a.to(b.dtype) if isinstance(a, torch.Tensor) else a for a, b in pairs]
            self.assert_close(op, actual, rounded, slack)
        return ran_on_cpu

    def assert_close(self, op: Any, actual: Any, expected: Any, slack: float = 0) -> None:
        leaves = zip(tree_leaves(actual), tree_leaves(expected), strict=True)
        for place, (got, wanted) in enumerate(leaves):
            if not isinstance(wanted, torch.Tensor | float | complex):
                assert got == wanted, f"{got} is not {wanted}"
                continue
            tolerance = TOLERANCES.get(self.dtype, 1e-4)
            if isinstance(wanted, torch.Tensor):
                got, wanted = got.detach().cpu(), wanted.cpu()  # A sample may name a GPU.
                tolerance *= wanted.is_floating_point() or wanted.is_complex()
                if op.name in WIDE_STATISTICS and place in (1, 2) and got.dtype == torch.float32:
                    wanted = wanted.float()
            torch.testing.assert_close(
                got, wanted, rtol=tolerance, atol=max(tolerance, slack), equal_nan=True
            )
