"""What torch.compile and TorchScript work out for themselves, where eager code asks a tensor."""

import ast
import sys
from typing import Any

import torch

from ._devices import DEVICE_TYPE, Cuda, translated
from ._imports import when_imported


def install() -> None:
    when_imported("torch._dynamo", _teach_dynamo)
    if hasattr(torch.jit, "script"):
        _teach_torchscript()


def forget() -> None:
    """For when "cuda" changes its meaning, on which no compiled code has a guard."""
    if dynamo := sys.modules.get("torch._dynamo"):
        dynamo.reset_code_caches()
        dynamo.variables.functions._spec_cache.clear()


def _teach_dynamo(dynamo: Any) -> None:
    tensor = dynamo.variables.TensorVariable
    is_cuda, type_of = tensor.method_attr_is_cuda, tensor.method_type

    def is_ours(self: Any) -> bool:
        return Cuda.is_redirected and self.device is not None and self.device.type == DEVICE_TYPE

    def method_attr_is_cuda(self: Any, tx: Any) -> Any:
        return (
            dynamo.variables.ConstantVariable.create(True) if is_ours(self) else is_cuda(self, tx)
        )

    def method_type(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = type_of(self, *args, **kwargs)
        if is_ours(self) and isinstance(result, dynamo.variables.ConstantVariable):
            return result.create(result.value.replace(DEVICE_TYPE, "cuda"))
        return result

    tensor.method_attr_is_cuda, tensor.method_type = method_attr_is_cuda, method_type
    if entry := getattr(tensor, "tp_methods", {}).get("type"):  # Where PyTorch 2.16 looks for it.
        entry.handler = method_type
    # If it was imported first, its tables hold the functions that _autocast.py has replaced.
    folded = dynamo.variables.torch.constant_fold_functions
    folded.update(dict.fromkeys((torch.is_autocast_enabled, torch.get_autocast_dtype)))
    dynamo.trace_rules.get_torch_obj_rule_map.cache_clear()
    dynamo.variables.TorchInGraphFunctionVariable._get_handlers.cache_clear()


class _Renaming(ast.NodeTransformer):
    """TorchScript's own `is_cuda` and `to` are C++, and would ask the real CUDA."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        is_a_modules = isinstance(node.value, ast.Name) and node.value.id == "self"
        if node.attr != "is_cuda" or is_a_modules:
            return node
        kind = ast.Attribute(ast.Attribute(node.value, "device", ast.Load()), "type", ast.Load())
        return ast.copy_location(ast.Compare(kind, [ast.Eq()], [ast.Constant(DEVICE_TYPE)]), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("to", "device"):
            for each in (*node.args, *(keyword.value for keyword in node.keywords)):
                if isinstance(each, ast.Constant):
                    each.value = translated(each.value)
        return node


def _teach_torchscript() -> None:
    build = torch.jit.frontend.build_def

    def build_def(context: Any, definition: ast.FunctionDef, *args: Any, **kwargs: Any) -> Any:
        if Cuda.is_redirected:
            definition = ast.fix_missing_locations(_Renaming().visit(definition))
        return build(context, definition, *args, **kwargs)

    torch.jit.frontend.build_def = build_def
