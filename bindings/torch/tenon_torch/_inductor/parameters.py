"""A kernel's parameters, and the Python that gives each its argument."""

import sympy
import torch
from torch._inductor.virtualized import V

from .code import Value, holder_of
from .target import DTYPES


def real_name(buffer: str) -> str:
    """That of the memory, for a buffer that is another's mutation."""
    return str(V.graph.scheduler.mutation_real_name.get(buffer, buffer))


def python_for(size: sympy.Expr) -> str:
    return str(V.graph.wrapper_code.codegen_python_sizevar(size))


class Parameters:
    def __init__(self) -> None:
        self.tensors: dict[str, str] = {}  # Each dict has the parameters by their arguments.
        self.written: set[str] = set()
        self.host_tensors: dict[str, str] = {}
        self.numbers: dict[str, str] = {}
        self.may_fault = False

    def tensor(self, buffer: str, writes: bool = False) -> str:
        if writes:
            self.written.add(real_name(buffer))
        return self.tensors.setdefault(real_name(buffer), f"t{len(self.tensors)}")

    def host_element(self, buffer: str, index: sympy.Expr) -> Value:
        """Of a tensor on the CPU. Its bits are passed, so it keeps its dtype."""
        argument, dtype = real_name(buffer), V.graph.get_dtype(buffer)
        if index != 0:
            argument = f"reinterpret_tensor({argument}, (), (), {python_for(index)})"
        name = self.host_tensors.setdefault(argument, f"h{len(self.host_tensors)}")
        return Value(f"value_{holder_of(dtype)}({name}, {DTYPES[dtype]})", dtype)

    def number(self, number: sympy.Expr, holder: str) -> str:
        """One that is known only at the launch. `holder` may also be "index_t"."""
        argument = python_for(number)
        if holder.startswith("f"):
            argument = f"tenon_runtime.bits_of({argument}, {holder == 'f64'})"
        elif not number.is_Symbol:
            argument = f"int({argument})"
        name = self.numbers.setdefault(argument, f"n{len(self.numbers)}")
        if holder.startswith("f"):
            return f"value_{holder}({name}, {holder.upper()})"
        return f"(({holder if holder == 'index_t' else 'tn_' + holder}){name})"

    def fault(self, condition: Value) -> Value:
        """The statement that reports one."""
        self.may_fault = True
        text = f"if ({condition}) *(TN_GLOBAL tn_u32*)fault = fault_code"
        return Value(text, torch.bool, condition.spread, condition.section)

    def _ordered(self) -> tuple[list[str], list[str]]:
        outputs = [name for name in self.tensors if name in self.written]
        return outputs, [name for name in self.tensors if name not in self.written]

    def declarations(self) -> str:
        outputs, inputs = self._ordered()
        tensors = [f"Memory {self.tensors[name]}" for name in outputs + inputs]
        numbers = [f"tn_u64 {it}" for it in (*self.host_tensors.values(), *self.numbers.values())]
        return ", ".join(tensors + numbers + ["Memory fault, tn_u32 fault_code"] * self.may_fault)

    def arguments(self) -> str:
        outputs, inputs = self._ordered()
        lists = outputs, [*inputs, *self.host_tensors], list(self.numbers)
        return ", ".join(f"[{', '.join(each)}]" for each in lists)
