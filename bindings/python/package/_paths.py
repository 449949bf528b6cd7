"""Where the package keeps its own installation of Tenon."""

from pathlib import Path

PREFIX = Path(__file__).absolute().parent / "native"


def get_include() -> str:
    """The folder of the C and C++ headers."""
    return str(PREFIX / "include")


def get_library_dir() -> str:
    """The folder of libtenon.so.1 and libtenon_ops.so.1, for the linker's -L."""
    return str(PREFIX / "lib")


def get_cmake_dir() -> str:
    """The value of Tenon_DIR for CMake's find_package(Tenon)."""
    return str(PREFIX / "lib/cmake/Tenon")
