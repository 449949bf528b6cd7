"""The statements of a kernel, and the values that they make."""

import enum
import itertools
from collections import defaultdict
from dataclasses import dataclass, replace

import sympy
import torch


class Spread(enum.Flag):
    """What a value differs by within a thread. It is an array over each."""

    NONE = 0
    CHUNK = enum.auto()
    LANE = enum.auto()


@dataclass(frozen=True)
class Value:
    text: str  # For chunk `k` and lane `j`.
    dtype: torch.dtype
    spread: Spread = Spread.NONE
    section: int = 0
    index: sympy.Expr | None = None  # If it is known to be that integer.

    def __str__(self) -> str:
        return self.text

    @property
    def holder(self) -> str:
        return holder_of(self.dtype)


TRUE = Value("1", torch.bool)


def holder_of(dtype: torch.dtype) -> str:
    """The type that a dtype is computed in."""
    return ("f" if dtype.is_floating_point else "i") + ("64" if dtype.itemsize == 8 else "32")


def inline(text: str, dtype: torch.dtype, *operands: Value) -> Value:
    """A value that is computed wherever it is used."""
    spread = Spread.NONE
    for operand in operands:
        spread |= operand.spread
    return Value(text, dtype, spread, max((it.section for it in operands), default=0))


def both(*conditions: Value) -> Value:
    rest = [each for each in conditions if each != TRUE]
    return inline(f"({' & '.join(map(str, rest))})", torch.bool, *rest) if rest else TRUE


class Code:
    """Statements in sections. Each odd one is the body of a loop along the rows.

    A statement goes into the last section of its operands, so what a loop does not change is
    computed before it, and what needs its totals after it.
    """

    def __init__(self) -> None:
        self.outside = 0  # The section before the loop that is being written.
        self._sections: dict[int, list[str]] = defaultdict(list)
        self._loops: dict[int, str] = {}
        self._known: dict[Value, Value] = {}
        self._numbers = itertools.count()

    def open_loop(self, head: str) -> int:
        self._loops[self.outside + 1] = head
        return self.outside + 1

    def is_visible(self, value: Value) -> bool:
        return value.section % 2 == 0 or value.section > self.outside

    def run(self, statement: Value) -> None:
        """For each chunk and lane of its spread."""
        loops = "".join(f"EACH_{flag.name} " for flag in statement.spread)
        self.write(statement.section, f"{loops}{statement};")

    def write(self, section: int, line: str) -> None:
        self._sections[max(section, self.outside)].append(line)

    def declare(self, like: Value, kind: str = "") -> Value:
        """A new variable. `kind` is its type, if that is not the dtype's holder."""
        name = f"v{next(self._numbers)}"
        sizes = "".join(f"[{flag.name}S]" for flag in like.spread)
        self.write(like.section, f"{kind or 'tn_' + like.holder} {name}{sizes};")
        places = "".join("[k]" if flag is Spread.CHUNK else "[j]" for flag in like.spread)
        return Value(name + places, like.dtype, like.spread, like.section, like.index)

    def assign(self, variable: Value, value: Value | str) -> None:
        operands = (variable,) if isinstance(value, str) else (variable, value)
        self.run(inline(f"{variable} = {value}", variable.dtype, *operands))

    def keep(self, value: Value) -> Value:
        """Computes it once."""
        if value not in self._known:
            self._known[value] = self.declare(value)
            self.assign(self._known[value], value)
        return self._known[value]

    def keep_lanes(self, macro: str, arguments: Value) -> Value:
        """The same by a macro that sets each lane of its last argument."""
        key = replace(arguments, text=f"{macro}({arguments})")
        if key not in self._known:
            lanes = self.declare(replace(arguments, spread=arguments.spread | Spread.LANE))
            self.run(replace(arguments, text=f"{macro}({arguments}, {lanes})"))
            self._known[key] = lanes
        return self._known[key]

    def text(self) -> str:
        lines = []
        for number in sorted(self._sections):
            section = self._sections[number]
            if number % 2:
                section = [f"{self._loops[number]} {{", *(f"  {line}" for line in section), "}"]
            lines += section
        return "".join(f"  {line}\n" for line in lines)
