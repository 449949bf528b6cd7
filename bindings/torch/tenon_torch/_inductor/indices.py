"""Inductor's symbolic expressions, as a kernel's text."""

import ctypes
import math
from dataclasses import replace

import sympy
import torch
from torch.utils._sympy import functions

from .code import Spread, Value, holder_of, inline
from .lanes import Lanes
from .parameters import Parameters

_INFIX = {
    sympy.Add: "+", sympy.Mul: "*", sympy.And: "&", sympy.Or: "|", sympy.Eq: "==", sympy.Ne: "!=",
    sympy.Lt: "<", sympy.Le: "<=", sympy.Gt: ">", sympy.Ge: ">=",
    functions.FloatTrueDiv: "/", functions.IntTrueDiv: "/",
}  # fmt: skip
# By their classes' names, as PyTorch and SymPy each have some.
_CALLS = {
    "Min": "minimum", "Max": "maximum", "Abs": "abs", "Pow": "pow", "PowByNatural": "pow",
    "FloatPow": "pow", "FloorDiv": "floor_divide", "CleanDiv": "floor_divide", "Mod": "remainder",
    "PythonMod": "remainder",
}  # fmt: skip
_ROUNDINGS = {
    "floor": "floor", "FloorToInt": "floor", "ceiling": "ceil", "CeilToInt": "ceil",
    "RoundToInt": "round", "TruncToInt": "trunc", "TruncToFloat": "trunc",
}  # fmt: skip


def literal(number: float, holder: str) -> str:
    if holder.startswith("i"):
        whole = int(number)
        suffix = "L" * (holder == "i64")
        return f"((tn_{holder}){whole}{suffix})" if whole >= 0 else f"({whole + 1}{suffix} - 1)"
    if holder == "f32":
        number = ctypes.c_float(number).value
    if math.isnan(number):
        return f"((tn_{holder})tn_f32_from_bits(0x7fc00000U))"
    if math.isinf(number):
        return f"((tn_{holder}){'-' * (number < 0)}INFINITE)"
    return f"({float(number)!r}{'F' * (holder == 'f32')})"


class Indices:
    def __init__(self, parameters: Parameters, lanes: Lanes, dtype: torch.dtype) -> None:
        self.parameters, self.lanes = parameters, lanes
        self.dtype = dtype  # That of index_t.
        self.symbols: dict[sympy.Symbol, Value] = {}  # The first lane's, for the lanes' axis.

    def value(self, expression: sympy.Expr, dtype: torch.dtype | None = None) -> Value:
        """In the holder of a dtype, which by default is that of indices."""
        if self.lanes.step(expression) == 0:
            return self.first(expression, dtype)
        symbol = self.lanes.symbol
        first = self.symbols[symbol]
        own = replace(first, text=f"({first} + j)", spread=first.spread | Spread.LANE)
        return self._value(expression, dtype or self.dtype, self.symbols | {symbol: own})

    def first(self, expression: sympy.Expr, dtype: torch.dtype | None = None) -> Value:
        """That of the first lane."""
        return self._value(expression, dtype or self.dtype, self.symbols)

    def is_pack(self, index: sympy.Expr) -> bool:
        return self.lanes.is_pack(index) and Spread.LANE not in self.first(index).spread

    def _value(
        self, whole: sympy.Expr, dtype: torch.dtype, symbols: dict[sympy.Symbol, Value]
    ) -> Value:
        result = holder_of(dtype)
        real = "f64" if result == "f64" else "f32"
        integer = "i64" if dtype.is_floating_point else result

        def text(it: sympy.Expr, holder: str) -> str:
            own = integer if it.is_integer or it.is_Boolean or it.is_Relational else real
            if it.is_Number and (it.is_integer or holder.startswith("f")):
                return literal(int(it) if it.is_integer else float(it), holder)
            if not it.free_symbols & symbols.keys():
                return self.parameters.number(it, holder)
            made = str(symbols[it]) if it.is_Symbol else compound(it, own)
            return made if own == holder and not it.is_Symbol else f"((tn_{holder}){made})"

        def compound(it: sympy.Expr, holder: str) -> str:
            name = type(it).__name__
            if name in _ROUNDINGS:
                rounded = f"{_ROUNDINGS[name]}_{real}({text(it.args[0], real)})"
                return f"((tn_{holder}){rounded})"
            if it.is_Relational and not all(each.is_integer for each in it.args):
                holder = real
            parts = [text(each, holder) for each in it.args]
            unsigned = f"(tn_u{holder[1:]})"
            if name == "ModularIndexing":
                base, divisor, modulus = (unsigned + part for part in parts)
                return f"((tn_{holder})({base} / {divisor} % {modulus}))"
            if isinstance(it, functions.FloorDiv) and all(each.is_nonnegative for each in it.args):
                return f"((tn_{holder})({unsigned}{parts[0]} / {unsigned}{parts[1]}))"
            if name in ("Identity", "ToFloat"):
                return parts[0]
            if name == "Where":
                return "({} ? {} : {})".format(*parts)
            if type(it) in _INFIX:
                return f"({f' {_INFIX[type(it)]} '.join(parts)})"
            while len(parts) > 2:
                parts[:2] = [f"{_CALLS[name]}_{holder}({parts[0]}, {parts[1]})"]
            return f"{_CALLS[name]}_{holder}({', '.join(parts)})"

        whole = sympy.sympify(whole)
        used = (symbols[symbol] for symbol in whole.free_symbols & symbols.keys())
        return inline(text(whole, result), dtype, *used)
