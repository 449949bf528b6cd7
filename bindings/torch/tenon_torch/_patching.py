"""Replacing PyTorch's functions."""

import torch

_known_to_torchscript: list[object] = []  # Kept, so that their ids are never reused.


def replace(owner: object, name: str, replacement: object) -> None:
    # TorchScript knows PyTorch's functions by their ids, and could not compile a wrapper.
    builtins = torch.jit._builtins._get_builtin_table() if hasattr(torch.jit, "script") else {}
    if builtin := builtins.get(id(vars(owner).get(name))):
        builtins[id(replacement)] = builtin
        _known_to_torchscript.append(replacement)
    setattr(owner, name, replacement)
