"""Writes _core.pyi from the extension's own signatures, and ops.pyi from the operators' schemas."""

import re
from pathlib import Path

from nanobind.stubgen import StubGen

import tenon
from tenon import _core

# Comparisons give tensors, where `object` promises a bool. nanobind cannot see the modules that a
# signature needs if it was written as text.
CORE_HEADER = """\
# mypy: disable-error-code="misc, override, type-arg"
import typing

from numpy.typing import NDArray

import tenon.typing
"""

OPS_HEADER = """\
from collections.abc import Sequence
from typing import Any, overload

from tenon._core import Operator, Tensor
from tenon.fusion import Value
from tenon.typing import DTypeLike, Shape, SupportsDLPack

# Those of plugins and users.
def __getattr__(name: str) -> Any: ...
"""

# The second form is for another library's tensors or a fusion's values, and gives one of those.
OPERATOR = """
class _{name}(Operator):
    @overload
    def __call__(self, {ours}: ...
    @overload
    def __call__(self, {theirs}: ...

{name}: _{name}
"""


def core_stub() -> str:
    generator = StubGen(_core, quiet=True)
    generator.put(_core)
    return CORE_HEADER + str(generator.get())


def operator_stub(op: tenon.Operator) -> str:
    parameters, _, result = str(op.signature).removeprefix("(").partition(" -> ")
    foreign = re.sub(r"\bTensor\b", "SupportsDLPack | Value", parameters)
    return OPERATOR.format(
        name=op.name, ours=f"{parameters} -> {result}", theirs=f"{foreign} -> Any"
    )


def main() -> None:
    tenon.init(default_folders=False, plugin_path=":")
    newest = {op.name: op for op in tenon.operators() if op.name.isidentifier()}
    package = Path(tenon.__file__).parent
    (package / "_core.pyi").write_text(core_stub())
    (package / "ops.pyi").write_text(OPS_HEADER + "".join(map(operator_stub, newest.values())))


if __name__ == "__main__":
    main()
