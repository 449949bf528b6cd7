"""Follows a page of the manual from an empty folder, against a freshly installed Tenon.

The page's fenced blocks are taken in order:

  sh            runs in one shell, and must succeed
  text          each line must be in what the commands just before it printed
  diff FILE     is applied to FILE, in the shell's folder
  c FILE        must be part of FILE there
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```(\w*) *(.*?)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Reader:
    """Someone at a shell, whose folder and exported variables last from one block to the next."""

    def __init__(self, home: Path, prefix: Path) -> None:
        self.state = home / "state"
        self.folder = home / "work"
        self.folder.mkdir()
        self.environment = {**os.environ, "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}
        self.printed = ""

    def run(self, commands: str) -> None:
        script = f"{commands}\nenv -0 >{shlex.quote(str(self.state))}"
        result = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        self.printed = result.stdout
        print(self.printed, end="", flush=True)
        if result.returncode != 0:
            raise ValueError(f"the commands ended with {result.returncode}")
        entries = (os.fsdecode(entry) for entry in self.state.read_bytes().split(b"\0") if entry)
        self.environment = dict(entry.split("=", 1) for entry in entries)
        self.folder = Path(self.environment["PWD"])

    def expect(self, text: str) -> None:
        for line in text.splitlines():
            if " ".join(line.split()) not in " ".join(self.printed.split()):
                raise ValueError(f"nothing printed {line!r}")

    def edit(self, name: str, diff: str) -> None:
        lines = diff.splitlines(keepends=True)
        before = "".join(line[1:] or "\n" for line in lines if line[0] != "+")
        after = "".join(line[1:] or "\n" for line in lines if line[0] != "-")
        file = self.folder / name
        text = file.read_text()
        if text.count(before) != 1:
            raise ValueError(f"{name} has these lines {text.count(before)} times")
        file.write_text(text.replace(before, after))

    def compare(self, name: str, snippet: str) -> None:
        if snippet not in (self.folder / name).read_text():
            raise ValueError(f"{name} does not have these lines")

    def take(self, kind: str, name: str, body: str) -> None:
        match kind, name:
            case "sh", "":
                self.run(body)
            case "text", "":
                self.expect(body)
            case "diff", _ if name:
                self.edit(name, body)
            case "c" | "cmake", _ if name:
                self.compare(name, body)
            case _:
                raise ValueError("nothing checks a block of this kind")


def main() -> int:
    parser = argparse.ArgumentParser(description="Follow a page of the manual.")
    parser.add_argument("page", type=Path)
    parser.add_argument("--build", type=Path, required=True, help="the build tree to install")
    options = parser.parse_args()
    page = options.page.read_text()
    blocks = list(BLOCK.finditer(page))

    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        install = ["cmake", "--install", options.build, "--prefix", home / "staged"]
        subprocess.run(install, stdout=subprocess.DEVNULL, check=True)
        # It must work wherever it is moved to.
        reader = Reader(home, (home / "staged").rename(home / "my tenon"))
        for block in blocks:
            try:
                reader.take(block[1], block[2], block[3])
            except (ValueError, OSError) as error:
                line = page.count("\n", 0, block.start()) + 1
                print(f"{options.page}:{line}: error: {error}\n{block[0]}", file=sys.stderr)
                return 1
    print(f"Followed {len(blocks)} blocks")
    return 0 if blocks else 1


if __name__ == "__main__":
    sys.exit(main())
