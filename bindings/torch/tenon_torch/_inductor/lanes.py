"""How an index changes among the neighbouring elements that one thread takes."""

from dataclasses import dataclass

import sympy
from torch._inductor.virtualized import V
from torch.utils._sympy.functions import FloorDiv, Identity, ModularIndexing


@dataclass(frozen=True)
class Lanes:
    """`count` elements along an axis. Its symbol stands for the first, a multiple of `count`."""

    symbol: sympy.Symbol | None = None
    count: int = 1

    def step(self, index: sympy.Expr) -> sympy.Expr | None:
        """What each lane adds to the one before it, if that is known to be the same for all."""
        if self.count == 1 or self.symbol not in index.free_symbols:
            return sympy.S.Zero
        if index == self.symbol:
            return sympy.S.One
        if isinstance(index, sympy.Add | Identity):
            steps = [self.step(term) for term in index.args]
            return None if None in steps else sympy.Add(*steps)
        if isinstance(index, sympy.Mul):
            factor, moving = index.as_independent(self.symbol, as_Add=False)
            step = None if isinstance(moving, sympy.Mul) else self.step(moving)
            return None if step is None else factor * step
        if isinstance(index, FloorDiv | ModularIndexing):
            base, divisor, *modulus = index.args
            if self.step(base) == 0 or (self.is_pack(base) and self.divides(divisor)):
                return sympy.S.Zero if self.symbol not in divisor.free_symbols else None
            if self.is_pack(base) and divisor == 1 and self.divides(modulus[0]):
                return sympy.S.One
        return None

    def divides(self, index: sympy.Expr) -> bool:
        """Whether the first lane's index is a multiple of `count`."""
        if index.is_Integer:
            return bool(index % self.count == 0)
        if isinstance(index, sympy.Add | Identity):
            return all(map(self.divides, index.args))
        if isinstance(index, sympy.Mul):
            return bool(index.is_integer) and any(map(self.divides, index.args))
        if isinstance(index, ModularIndexing):
            return index.args[1] == 1 and all(map(self.divides, index.args[::2]))
        if index.free_symbols <= V.graph.sizevars.shape_env.var_to_range.keys():
            return bool(V.graph.sizevars.statically_known_multiple_of(index, self.count))
        return bool(index == self.symbol)

    def is_pack(self, index: sympy.Expr) -> bool:
        """Whether the lanes are neighbours, from a multiple of their count on."""
        return self.step(index) == 1 and self.divides(index)
