"""A wrong snippet of each kind fails, and so does one of no kind."""

from pathlib import Path

import pytest

from pages import Page
from reader import Reader, SnippetError

HELLO = "```sh\necho one; echo two\n```\n"
JSON = """```sh\necho '{"a": [{"b": 1}]}'\n```\n"""


@pytest.mark.parametrize(
    ("markdown", "error"),
    [
        ("```\nanything\n```", "nothing checks"),
        ("~~~rust\nanything\n~~~", "nothing checks"),
        ("Text.\n\n    indented\n", "nothing checks"),
        ("<pre>anything</pre>", "nothing checks"),
        ("- An item:\n\n  ```c\n  anything\n  ```", "nothing checks"),
        ("```sh\nfalse && true\ntrue\n```", "ended with 1"),
        ("```sh\nfalse | true\n```", "ended with 1"),
        ("```sh\nmake test\n```", "mark the block"),
        ("```sh listed\nmake test\nmake nothing\n```", "'make nothing' is no step"),
        ("```python\nx = 1\n```\n\n```python\nassert x == 2\n```", "line 6"),
        ("```cpp\nint x = 1;\n```\n\n```cpp\nx = y;\n```", r"page\.md:6"),
        ("```cpp\nreturn 3;\n```", "ended with 3"),
        (HELLO + "```text\nthree\n```", "'three' is not in the output"),
        (HELLO + "```text\non\n```", "'on' is not in the output"),
        (HELLO + "```text\ntwo\none\n```", "'one' is not in the output"),
        (JSON + '```json\n{"a": [{"b": "text"}]}\n```', "keys or types"),
        (JSON + '```json\n{"c": []}\n```', "keys or types"),
        ("```cmake CMakeLists.txt\nproject(Other)\n```", "does not have these lines"),
        ("```c missing.c\nanything\n```", "No such file"),
        ("```c >unused.c\nanything\n```", "no command follows"),
        ("```c >core/new.c\nanything\n```\n" + HELLO, "belongs to the checkout"),
        ("```c >a.c\none\n```\n```diff a.c\n-two\n```\n" + HELLO, "these lines 0 times"),
    ],
)
def test_a_wrong_snippet_fails(markdown: str, error: str, build_root: Path, tmp_path: Path) -> None:
    (tmp_path / "page.md").write_text(markdown)
    with pytest.raises(SnippetError, match=error):
        Reader(Page(tmp_path / "page.md"), build_root, tmp_path).follow()
