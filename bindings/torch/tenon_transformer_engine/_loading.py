"""Importing TransformerEngine without its binaries.

Its own hook for plugins runs only once NVIDIA's libraries are loaded, so this takes the hook's
steps in its place.
"""

import contextlib
import importlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

PACKAGE = "transformer_engine"
RELEASE = "2.22"
_IMPORTED_BY_IT = ("einops", "packaging", "pydantic")  # Its wheel declares none.

# As it is imported, the first keeps it from loading libraries, and the second from compiling its
# small functions for Triton.
_SETTINGS = {"NVTE_PROJECT_BUILDING": "1", "NVTE_RELEASE_BUILD": "0", "NVTE_TORCH_COMPILE": "0"}


def install() -> None:
    if PACKAGE in sys.modules:
        raise ImportError(
            "transformer_engine is imported already, with NVIDIA's libraries: "
            "import tenon.transformer_engine before it, and before any library that imports it"
        )
    sys.meta_path.insert(0, _Finder)


class _Finder:
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != PACKAGE:
            return None
        others = sys.meta_path[sys.meta_path.index(cls) + 1 :]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _check_installation()
        with _environment(_SETTINGS):
            common = importlib.import_module(f"{PACKAGE}.common")
            vars(common)["load_framework_extension"] = _load_framework_extension
            # The package would import this itself, and hide the cause if that failed.
            importlib.import_module(f"{PACKAGE}.pytorch")
            super().exec_module(module)


def _check_installation() -> None:
    version = importlib.metadata.version(PACKAGE)
    if version.split(".")[:2] != RELEASE.split("."):
        raise ImportError(
            f"Tenon runs TransformerEngine {RELEASE}, and {version} is installed: "
            f"pip install 'transformer-engine=={RELEASE}.*'"
        )
    if missing := [name for name in _IMPORTED_BY_IT if importlib.util.find_spec(name) is None]:
        raise ImportError(f"TransformerEngine needs more packages: pip install {' '.join(missing)}")


@contextlib.contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _load_framework_extension(framework: str) -> None:
    if framework != "torch":
        raise ImportError(f"Tenon runs TransformerEngine for PyTorch, and not for {framework}")
    from . import _native, patches

    sys.modules[f"{PACKAGE}_{framework}"] = _native
    patches.apply_patches()
