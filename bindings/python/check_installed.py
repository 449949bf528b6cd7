"""Checks a package that pip has installed, on the device that the argument names."""

import importlib.metadata
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import tenon

# What every Linux system has.
RUNTIMES = re.compile(r"lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def check_files(package: Path) -> None:
    assert package.is_relative_to(sys.prefix), f"{package} is not in the environment"
    assert tenon.__version__ == importlib.metadata.version("tenon-runtime")
    names = ("py.typed", "_core.pyi", "ops.pyi", "native/include/tenon/tenon.h")
    kernels = ("kernels/library.tn", "kernels/float_math.tn", "torch/_inductor/generated.tn")
    for name in (*names, *kernels, "torch/__init__.py", "transformer_engine/_native/__init__.py"):
        assert (package / name).is_file(), f"{name} is missing"
    for file in package.rglob("*"):
        if not file.is_file() or not file.read_bytes().startswith(b"\x7fELF"):
            continue
        if re.match(r"lib(?!tenon)", file.name):  # It is checked with what loads it.
            continue
        for name, found in re.findall(
            r"(\S+) => (.*?)(?: \(0x\w+\))?$", output_of("ldd", file), re.M
        ):
            inside = Path(found).resolve().is_relative_to(package)
            assert inside or RUNTIMES.match(name), f"{file} needs {name}, which is {found}"


def check_licences() -> None:
    distribution = importlib.metadata.distribution("tenon-runtime")
    assert distribution.metadata["License-Expression"] == "Apache-2.0"
    source = Path(__file__).resolve().parents[2]
    for file in (source / "LICENSE", *source.glob("licenses/*")):
        name = f"licenses/{file.relative_to(source)}"
        assert distribution.read_text(name) == file.read_text(), f"{name} is missing"


def check_linking() -> None:
    """-ltenon must lead to the one copy of the library, as the PyTorch bridge links that way."""
    folder = tenon.get_library_dir()
    source = "#include <tenon/ops.h>\nint main(void) { return tenon_ops_register(); }\n"
    with tempfile.TemporaryDirectory() as work:
        program = Path(work, "program")
        program.with_suffix(".c").write_text(source)
        flags = (f"-I{tenon.get_include()}", f"-L{folder}", f"-Wl,-rpath,{folder}")
        output_of("cc", program.with_suffix(".c"), "-o", program, *flags, "-ltenon_ops", "-ltenon")
        output_of(program)
    for name in ("libtenon.so", "libtenon_ops.so"):
        assert Path(folder, name).stat().st_size < 100, f"{name} is a second copy"


def check_device(device: str) -> None:
    x = tenon.tensor([[1.0, 2.0], [3.0, 4.0]], device=device)
    assert tenon.ops.relu(x @ x.T - 10).tolist() == [[0, 1], [1, 15]]
    assert not tenon.report(open_devices=False)["errors"]
    listed = json.loads(output_of(Path(sys.prefix, "bin/tenon"), "devices", "--json"))
    assert device in [each["id"] for each in listed["devices"]]


def check_run(device: str) -> None:
    """As `import torch` would, but PyTorch is not installed."""
    (entry,) = importlib.metadata.entry_points(group="torch.backends", name="tenon")
    entry.load()()
    source = "import os, tenon; print(os.environ['TENON_TORCH'], tenon.device().id)"
    command = (Path(sys.prefix, "bin/tenon"), "run", "--device", device, "--", sys.executable)
    assert output_of(*command, "-c", source) == f"cuda {device}\n"


if __name__ == "__main__":
    tenon.init(fallback="allow")
    check_files(Path(tenon.__file__).resolve().parent)
    check_licences()
    check_linking()
    check_device(sys.argv[1])
    check_run(sys.argv[1])
