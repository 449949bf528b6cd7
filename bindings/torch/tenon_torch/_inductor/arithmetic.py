"""Inductor's pointwise operations, as calls of the functions that the eager kernels use."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sympy
import torch

from .code import Code, Spread, Value, holder_of, inline
from .indices import Indices, literal
from .target import DTYPES

# Inductor's names, with the library's if that is another.
_ON_FLOATS = dict.fromkeys((
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "copysign", "cos", "cosh",
    "digamma", "erf", "erfc", "erfinv", "exp", "exp2", "expm1", "hypot", "lgamma", "log", "log10",
    "log1p", "log2", "rsqrt", "sigmoid", "sin", "sinh", "sqrt", "tan", "tanh",
), "") | {"truediv": "div", "div_rn": "div", "int_truediv": "div"}  # fmt: skip
_ON_NUMBERS = dict.fromkeys((
    "abs", "add", "bitwise_and", "bitwise_or", "bitwise_xor", "ceil", "floor", "fma", "fmod",
    "maximum", "minimum", "mul", "neg", "pow", "relu", "remainder", "round", "sub", "trunc",
), "") | {
    "and_": "bitwise_and", "or_": "bitwise_or", "xor": "bitwise_xor", "mod": "fmod",
    "bitwise_left_shift": "shift_left", "lshift": "shift_left", "mul_rn": "mul",
    "bitwise_right_shift": "shift_right", "rshift": "shift_right", "floordiv": "floor_divide",
}  # fmt: skip
_PREDICATES = (
    "eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or", "logical_xor", "logical_not",
)  # fmt: skip
_DIVISIONS = ("floor_divide", "fmod", "remainder")


class Arithmetic:
    """Halves are computed in f32, and rounded where the program casts or stores them."""

    code: Code
    indices: Indices

    def report(self, condition: Value) -> None:
        """Makes it a fault if the condition holds for an element in use."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if name in _ON_FLOATS:
            return functools.partial(self._on_floats, _ON_FLOATS[name] or name)
        if name in _ON_NUMBERS:
            return functools.partial(self._on_numbers, _ON_NUMBERS[name] or name)
        if name in _PREDICATES:
            return functools.partial(self._predicate, name)
        if name.endswith("_to_int"):
            rounding = name.removesuffix("_to_int")
            return lambda x, dtype: self.to_dtype(self._on_numbers(rounding, x), dtype)
        raise AttributeError(f"Tenon's back end for torch.compile has no operation {name}")

    def _keep(self, text: str, dtype: torch.dtype, *operands: Value) -> Value:
        return self.code.keep(inline(text, dtype, *operands))

    def _alike(self, operands: tuple[Any, ...], least: torch.dtype = torch.bool) -> list[Value]:
        """In one holder. The first has their common dtype."""
        kinds = {bool: torch.bool, int: torch.int32, float: torch.float32}
        values = [
            it if isinstance(it, Value) else self.constant(it, kinds[type(it)]) for it in operands
        ]
        dtype = functools.reduce(torch.promote_types, (it.dtype for it in values), least)
        holder = holder_of(dtype)
        wide = getattr(torch, ("float" if dtype.is_floating_point else "int") + holder[1:])
        return [
            replace(it if it.holder == holder else self.to_dtype(it, wide), dtype=dtype)
            for it in values
        ]

    def _call(self, function: str, values: list[Value], dtype: torch.dtype) -> Value:
        text = f"{function}_{values[0].holder}({', '.join(map(str, values))})"
        return self._keep(text, dtype, *values)

    def _on_floats(self, function: str, *operands: Any) -> Value:
        values = self._alike(operands, torch.float32)
        return self._call(function, values, values[0].dtype)

    def _on_numbers(self, function: str, *operands: Any) -> Value:
        values = self._alike(operands)
        dtype = values[0].dtype
        if function in _DIVISIONS and not dtype.is_floating_point:
            self._check_divisor(values[1])
        return self._wrapped(self._call(function, values, dtype))

    def _check_divisor(self, divisor: Value) -> None:
        if divisor.index is None or not divisor.index.is_nonzero:
            self.report(inline(f"({divisor} == 0)", torch.bool, divisor))

    def _wrapped(self, x: Value) -> Value:
        return (
            x if x.dtype.is_floating_point or x.dtype.itemsize >= 4 else self.to_dtype(x, x.dtype)
        )

    def _predicate(self, function: str, *operands: Any) -> Value:
        values = self._alike(operands)
        a, b = values[0].index, values[-1].index
        # A bound that is a multiple of the lanes holds for all of them or for none.
        if (
            function in ("lt", "ge")
            and a is not None
            and b is not None
            and self.indices.is_pack(a - b)
        ):
            values = [self.indices.first(each, values[0].dtype) for each in (a, b)]
        return self._call(function, values, torch.bool)

    def constant(self, number: Any, dtype: torch.dtype) -> Value:
        if dtype.is_floating_point:
            return Value(literal(float(number), holder_of(dtype)), dtype)
        whole = int(bool(number)) if dtype == torch.bool else int(number)
        if dtype != torch.bool:
            least = torch.iinfo(dtype).min
            whole = (whole - least) % 256**dtype.itemsize + least
        return Value(literal(whole, holder_of(dtype)), dtype, index=sympy.Integer(whole))

    def to_dtype(self, given: Any, dtype: torch.dtype, *hints: Any, **named_hints: Any) -> Value:
        (x,) = self._alike((given,))
        if holder_of(dtype) == x.holder and dtype.itemsize >= 4:
            return replace(x, dtype=dtype)
        source = x.holder.upper()
        text = f"cast_{holder_of(dtype)}(bits_{x.holder}({x}, {source}), {source}, {DTYPES[dtype]})"
        cast = self._keep(text, dtype, x)
        return replace(cast, index=x.index) if dtype == torch.int64 else cast

    def to_dtype_bitcast(self, x: Value, dtype: torch.dtype, src_dtype: torch.dtype) -> Value:
        bits = f"bits_{x.holder}({x}, {DTYPES[src_dtype]})"
        return self._keep(f"value_{holder_of(dtype)}({bits}, {DTYPES[dtype]})", dtype, x)

    def identity(self, x: Value) -> Value:
        return x

    def where(self, condition: Any, *choices: Any) -> Value:
        a, b = self._alike(choices)
        (test,) = self._alike((condition,))
        return self._keep(f"{test} ? {a} : {b}", a.dtype, test, a, b)

    def square(self, x: Value) -> Value:
        return self._on_numbers("mul", x, x)

    def reciprocal(self, x: Value) -> Value:
        return self._on_floats("div", 1.0, x)

    def isnan(self, x: Value) -> Value:
        return self._predicate("ne", x, x)

    def isinf(self, x: Value) -> Value:
        return self._predicate("eq", self._on_floats("abs", x), float("inf"))

    def signbit(self, x: Value) -> Value:
        return self._predicate("lt", self._on_floats("copysign", 1.0, x), 0.0)

    def sign(self, x: Value) -> Value:
        return self._keep(f"({x} > 0) - ({x} < 0)", x.dtype, x)

    def bitwise_not(self, x: Value) -> Value:
        if x.dtype == torch.bool:
            return self._predicate("logical_not", x)
        return self._on_numbers("bitwise_not", x)

    def truncdiv(self, a: Any, b: Any) -> Value:
        whole = self._on_numbers("sub", a, self._on_numbers("fmod", a, b))
        return self._on_numbers("floor_divide", whole, b)

    def inline_asm_elementwise(self, *operands: Value, asm: str, **options: Any) -> Value:
        """It is how activations.py names a function of the library."""
        return self._on_floats(asm, *operands)

    def _draws(self, seed: Value, offset: Value, form: str) -> Value:
        """`form` makes four floats of a block. Four lanes in a row share theirs."""
        if (
            offset.index is not None
            and self.indices.lanes.count >= 4
            and self.indices.is_pack(offset.index)
        ):
            first = self.indices.first(offset.index, torch.int64)
            offset = replace(first, spread=first.spread | Spread.LANE)
            block, place = f"((tn_u64){first} >> 2) + j / 4", "j % 4"
        else:
            if offset.index is not None:
                offset = self.indices.value(offset.index, torch.int64)
            block, place = f"(tn_u64){offset} >> 2", f"{offset} & 3"
        text = form.format(f"tenon_philox({seed}, {block})")
        return self._keep(f"{text}.at[{place}]", torch.float32, seed, offset)

    def rand(self, seed: Value, offset: Value) -> Value:
        return self._draws(seed, offset, "tenon_uniform_f32({}, unit_range())")

    def randn(self, seed: Value, offset: Value) -> Value:
        return self._draws(seed, offset, "tenon_normal_f32({}, 0, 1)")

    def randint64(self, seed: Value, offset: Value, *ends: Any) -> Value:
        low, high = self._alike(ends, torch.int64)
        bits = f"tenon_philox_wide(tenon_philox({seed}, {offset}), 0)"
        text = f"(tn_i64)((tn_u64){low} + {bits} % ((tn_u64){high} - (tn_u64){low}))"
        return self._keep(text, torch.int64, seed, offset, low, high)
