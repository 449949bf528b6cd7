"""The tables from which the library registers the operators and their kernels."""

import json
from collections.abc import Iterator

from definitions import Family, Operator, Param, operators

# By the key of a definition that names a function: the function's namespace and its type.
_FUNCTIONS = {
    "shape": ("schemas", "Rule"),
    "kernel": ("kernels", "Describe"),
    "portable": ("portable", "PlanFunction"),
    "decomposition": ("decompositions", "Decompose"),
}


def _text(text: str) -> str:
    return json.dumps(text) if text else "nullptr"


def _param(op: Operator, param: Param) -> str:
    flags = {
        "IN": param.read,
        "OUT": param.written,
        "OPTIONAL": param.optional,
        "HOST_SCALAR": "~" in param.marks,
        "IN_PLACE": "~" in param.marks and op.in_place,
    }
    spelled = " | ".join(f"TENON_PARAM_{flag}" for flag in flags if flags[flag]) or "0"
    kind = "INT" if param.type == "flag" else param.kind.upper()
    return f'{{"{param.name}", TENON_ARG_{kind}, {spelled}, {_text(param.example)}}}'


def _default(param: Param) -> str:
    if param.words:
        return f"{{TENON_ARG_TEXT, {len(param.default)}, {{.text = {_text(param.default)}}}}}"
    if param.default == "all":
        return "{TENON_ARG_INTS, TENON_EVERY_AXIS, {}}"
    if param.type == "float" and param.default:
        return f"{{TENON_ARG_FLOAT, 0, {{.real = {param.default}}}}}"
    count = "TENON_FLAG_DEFAULT" if param.type == "flag" else "0"
    return f"{{TENON_ARG_INT, {count}, {{.integer = {param.default}}}}}" if param.default else "{}"


def _function(op: Operator, key: str) -> str:
    if key == "portable" and op.kernel and not op.portable:
        return f"portable::plan_described<kernels::{op.kernel}>"
    name: str = getattr(op, key)
    return name and f"{_FUNCTIONS[key][0]}::{name}"


def _array(declaration: str, rows: list[str]) -> str:
    return f"inline constexpr {declaration}[] = {{{', '.join(rows)},}};\n"


def declarations(families: list[Family]) -> Iterator[str]:
    for key, (namespace, kind) in _FUNCTIONS.items():
        names = sorted({getattr(op, key) for op in operators(families)} - {""})
        yield f"namespace {namespace} {{\n{kind} {', '.join(names)};\n}}\n"


def tables(families: list[Family]) -> Iterator[str]:
    ops = operators(families)
    schemas = []
    for group in (group for family in families for group in family.groups):
        first = group[0]
        params, defaults = f"{first.name}_params", f"{first.name}_defaults"
        yield _array(f"tenon_param {params}", [_param(first, param) for param in first.params])
        for choice in (param for param in first.params if param.words):
            words = [*map(_text, choice.words)]
            yield _array(f"std::string_view {first.name}_{choice.name}_words", words)
        if any(param.default for param in first.params):
            yield _array(f"tenon_arg {defaults}", [*map(_default, first.params)])
        else:
            defaults = "nullptr"
        schemas += [
            f'{{"{op.name}", schemas::{op.shape}, {params}, {defaults}, '
            f"TENON_AUTOCAST_{op.autocast}, {_text(op.fault)}}}"
            for op in group
        ]
    yield _array("Schema kSchemas", schemas)
    rules = [f'{{"{o.name}", PointwiseRule::{o.rule}, {len(o.params) - 1}}}' for o in ops if o.rule]
    yield _array("Pointwise kPointwise", rules)
    for key, (namespace, kind) in _FUNCTIONS.items():
        rows = [f'{{"{op.name}", {name}}}' for op in ops if (name := _function(op, key))]
        if key != "shape":
            yield _array(f"Entry<{namespace}::{kind}> k{key.title()}", rows)
