"""Follows a page from top to bottom, as its reader would. docs/contributing.md lists the marks."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
import tomllib
from functools import cache, cached_property
from pathlib import Path

from pages import SOURCE, Block, Page, checkout

_SEPARATOR = "--- the next block ---"
_WARNINGS = ("-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", "-Wno-unused")


class SnippetError(Exception):
    pass


@cache
def by_hand() -> dict[str, str]:
    """The commands that CI does not run, with the reasons."""
    return tomllib.loads(Path(__file__).with_name("by_hand.toml").read_text())


@cache
def ci_steps() -> set[str]:
    return set(re.findall(r"^step (.*)", (SOURCE / ".ci/run").read_text(), re.MULTILINE))


def commands_in(text: str) -> list[str]:
    """Its lines without comments, and with continued ones joined."""
    lines = text.replace("\\\n", " ").splitlines()
    commands = (" ".join(re.sub(r"(^|\s)#.*", "", line).split()) for line in lines)
    return [command for command in commands if command]


class Reader:
    """Someone at a shell, whose folder and exported variables last from one block to the next.

    The shell starts among links to the checkout's files, with `build` for the build tree. It has a
    home folder of its own, and on its PATH a Tenon that was installed and then moved.
    """

    def __init__(self, page: Page, build: Path, home: Path, python: str = sys.executable) -> None:
        self._page, self._build, self._home, self._python = page, build, home, python
        self._folder = home / "tenon"
        self._folder.mkdir()
        for path in checkout():
            (self._folder / path.name).symlink_to(path)
        (self._folder / "build").symlink_to(build)
        self._printed = ""
        self._program_outputs: dict[Block, str] = {}

    def follow(self) -> None:
        blocks = list(self._page.blocks())
        for index, block in enumerate(blocks):
            try:
                self._take(block, blocks[index + 1 :])
            except (SnippetError, OSError) as error:
                where = f"{self._page.path}:{block.line}"
                raise SnippetError(f"{where}: {error}\n\n{block.text}") from None

    def _take(self, block: Block, later: list[Block]) -> None:
        match block.language, block.mark:
            case "sh", "":
                self._shell(block.text)
            case "sh", "listed":
                self._account_for(block.text)
            case "cpp" | "python", "":
                if block not in self._program_outputs:
                    self._run_program(block.language)
                self._printed = self._program_outputs[block]
            case "text", "":
                self._expect_lines(block.text)
            case "json", "":
                self._expect_json(block.text)
            case _, "":
                raise SnippetError("nothing checks a block of this kind: see docs/contributing.md")
            case _, name if _changes_a_file(block) and not any(map(_is_run, later)):
                raise SnippetError(f"no command follows that could use {name}")
            case "diff", name:
                self._edit(name, block.text)
            case _, name if name.startswith(">"):
                self._write(name[1:].strip(), block.text)
            case _, name:
                self._expect_excerpt(name, block.text)

    @cached_property
    def _prefix(self) -> Path:
        staged = self._home / "staged"
        install = ["cmake", "--install", str(self._build), "--prefix", str(staged)]
        subprocess.run(install, stdout=subprocess.DEVNULL, check=True)
        return staged.rename(self._home / "my tenon")

    @cached_property
    def _environment(self) -> dict[str, str]:
        return os.environ | {
            "PATH": f"{self._prefix / 'bin'}:{os.environ['PATH']}",
            "HOME": str(self._home),
            "XDG_DATA_HOME": str(self._home / ".local/share"),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        }

    def _run(self, *command: str | Path) -> str:
        done = subprocess.run(
            command,
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode != 0:
            raise SnippetError(f"it ended with {done.returncode}:\n{done.stdout}")
        return done.stdout

    def _shell(self, commands: str) -> None:
        if any(command.startswith("make ") for command in commands_in(commands)):
            raise SnippetError("`make` would rebuild the tree under test: mark the block `listed`")
        state = self._home / "state"
        # `-e` passes over a failure before `&&`, so the status is looked at after such a line.
        checked = re.sub(r"(?m)^(.* && .*[^\\&|\n])$", r"\1\n(exit $?)", commands)
        script = f"{checked}\nenv -0 >{shlex.quote(str(state))}"
        self._printed = self._run("bash", "-e", "-o", "pipefail", "-c", script)
        entries = (os.fsdecode(entry) for entry in state.read_bytes().split(b"\0") if entry)
        self._environment = dict(entry.split("=", 1) for entry in entries)
        self._folder = Path(self._environment["PWD"])

    def _account_for(self, commands: str) -> None:
        self._printed = ""
        for command in commands_in(commands):
            if command not in ci_steps() and command not in by_hand():
                raise SnippetError(f"{command!r} is no step of .ci/run, nor in by_hand.toml")

    def _run_program(self, language: str) -> None:
        """Runs the page's blocks of one language as one program, with the page's line numbers."""
        blocks = [it for it in self._page.blocks() if (it.language, it.mark) == (language, "")]
        is_python = language == "python"
        separator = f'print("{_SEPARATOR}")' if is_python else f'std::puts("{_SEPARATOR}");'
        body = ""
        for block in blocks:
            body += "\n" * (block.line - 1 - body.count("\n")) + f"{separator}\n{block.text}"
        output = self._run_python(body) if is_python else self._run_cpp(body)
        self._program_outputs |= zip(blocks, output.split(_SEPARATOR)[1:], strict=True)

    def _run_python(self, body: str) -> str:
        script = self._home / f"{self._page}.py"
        script.write_text(body)
        return self._run(self._python, "-u", script)

    def _run_cpp(self, body: str) -> str:
        source, program = self._home / "page.cpp", self._home / "page"
        includes = "".join(re.findall(r"^#include .*\n", body, re.MULTILINE))
        source.write_text(
            f"#include <cstdio>\n{includes}"
            "int main() {\nstd::setvbuf(stdout, nullptr, _IONBF, 0);\n"
            f"#line 1 {json.dumps(str(self._page.path))}\n{body}}}\n"
        )
        self._run(
            *shlex.split(os.environ.get("CXX") or "c++"),
            *("-std=c++20", *_WARNINGS, f"-I{self._prefix}/include", source, "-o", program),
            *(f"-L{self._prefix}/lib", f"-Wl,-rpath,{self._prefix}/lib", "-ltenon_ops", "-ltenon"),
        )
        return self._run(program)

    def _expect_lines(self, text: str) -> None:
        rest = " ".join(self._printed.split())
        for line in filter(str.strip, text.splitlines()):
            found = re.search(rf"(?<!\w){re.escape(' '.join(line.split()))}(?!\w)", rest)
            if not found:
                raise SnippetError(f"{line!r} is not in the output:\n{self._printed}")
            rest = rest[found.end() :]

    def _expect_json(self, text: str) -> None:
        try:
            shown = json.loads(text)
            printed, _ = json.JSONDecoder().raw_decode(self._printed, self._printed.index("{"))
        except ValueError as error:
            raise SnippetError(f"it, or the output, is no JSON: {error}") from None
        if not _is_shaped_like(shown, printed):
            raise SnippetError(f"it has keys or types that the output lacks:\n{self._printed}")

    def _own_file(self, name: str) -> Path:
        file = (self._folder / name).resolve()
        if not file.is_relative_to(self._home.resolve()):
            raise SnippetError(f"{name} belongs to the checkout")
        return file

    def _write(self, name: str, text: str) -> None:
        file = self._own_file(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def _edit(self, name: str, diff: str) -> None:
        lines = diff.splitlines(keepends=True)
        before = "".join(line[1:] or "\n" for line in lines if line[0] != "+")
        after = "".join(line[1:] or "\n" for line in lines if line[0] != "-")
        file = self._own_file(name)
        text = file.read_text()
        if text.count(before) != 1:
            raise SnippetError(f"{name} has these lines {text.count(before)} times")
        file.write_text(text.replace(before, after))

    def _expect_excerpt(self, name: str, excerpt: str) -> None:
        file = self._folder / name if (self._folder / name).exists() else SOURCE / name
        if file.suffix == ".md":
            raise SnippetError("an excerpt of a page shows nothing")
        lines = file.read_text().splitlines(keepends=True)
        length = excerpt.count("\n")
        windows = ("".join(lines[start : start + length]) for start in range(len(lines)))
        if textwrap.dedent(excerpt) not in map(textwrap.dedent, windows):
            raise SnippetError(f"{name} does not have these lines")


def _changes_a_file(block: Block) -> bool:
    return block.language == "diff" or block.mark.startswith(">")


def _is_run(block: Block) -> bool:
    return block.language in ("sh", "cpp", "python") and not block.mark


def _is_shaped_like(shown: object, printed: object) -> bool:
    if isinstance(shown, dict) and isinstance(printed, dict):
        return all(key in printed and _is_shaped_like(shown[key], printed[key]) for key in shown)
    if isinstance(shown, list) and isinstance(printed, list):
        return all(any(_is_shaped_like(item, other) for other in printed) for item in shown)
    return type(shown) is type(printed) or {type(shown), type(printed)} == {int, float}
