"""What a kernel's source says about its parameters."""

import re

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_POINTER_TO_CONST = re.compile(r"[^*]*\bconst\b[^*]*\*[^*]*")


def only_reads(source: str, function: str, count: int) -> list[bool]:
    """For each of a kernel's parameters, whether it is plainly declared as a pointer to const."""
    heads = re.findall(rf"\b{re.escape(function)}\s*\(([^()]*)\)", _COMMENT.sub(" ", source))
    lists = [head.split(",") for head in heads if "*" in head]
    if not lists or any(len(parameters) != count for parameters in lists):
        return [False] * count
    return [all(map(_POINTER_TO_CONST.fullmatch, each)) for each in zip(*lists, strict=True)]
