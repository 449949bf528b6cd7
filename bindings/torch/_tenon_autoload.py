"""What `import torch` calls, through its entry point `torch.backends`.

It lies outside the package, so that without TENON_TORCH nothing more is imported.
"""

import os

_ON = ("on", "true", "yes", "1", "enabled")
_OFF = ("", "off", "false", "no", "0", "disabled", "none")


def start() -> None:
    given = os.environ.get("TENON_TORCH", "")
    word = given.rstrip(" \t\r\n,;").strip(" \t\r\n\"'").lower()
    if word in _OFF:
        return
    if word not in (*_ON, "cuda"):
        raise ValueError(f"TENON_TORCH: expected on, cuda or off, given {given!r}")
    from tenon.torch._imports import when_imported

    # It has yet to run if it is what imports PyTorch.
    when_imported("tenon.torch", lambda m: m.redirect_cuda() if word == "cuda" else m.register())
