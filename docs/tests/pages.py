"""The manual's pages, parsed as GitHub parses them, and the source that they describe."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

SOURCE = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Block:
    """A fenced block: "```LANGUAGE MARK". An indented block has neither."""

    line: int  # Of the opening fence.
    language: str
    mark: str
    text: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text()
        self._tokens = MarkdownIt("commonmark").enable("table").parse(self.text)

    def __str__(self) -> str:
        return self.path.name

    def blocks(self) -> Iterator[Block]:
        for token in self._tokens:
            is_html = token.type == "html_block" and re.search("<(pre|code)", token.content, re.I)
            if token.map and (token.type in ("fence", "code_block") or is_html):
                language, _, mark = token.info.strip().partition(" ")
                yield Block(token.map[0] + 1, language, mark.strip(), token.content)

    def links(self) -> list[str]:
        targets = (span.attrs.get("href", span.attrs.get("src")) for span in self._spans())
        return [str(target) for target in targets if target is not None]

    def code_spans(self) -> list[str]:
        return [span.content for span in self._spans() if span.type == "code_inline"]

    def anchors(self) -> set[str]:
        titles = Counter(
            re.sub(r"[^\w -]", "", "".join(span.content for span in title.children or ()).lower())
            for opening, title in zip(self._tokens, self._tokens[1:], strict=False)
            if opening.type == "heading_open"
        )
        return {
            title.replace(" ", "-") + (f"-{repeat}" if repeat else "")
            for title, count in titles.items()
            for repeat in range(count)
        }

    def rows(self, *columns: str) -> list[dict[str, str]]:
        """The rows of every table that has these columns, as Markdown by column."""
        tables: list[list[list[str]]] = []
        for token, content in zip(self._tokens, self._tokens[1:], strict=False):
            match token.type:
                case "table_open":
                    tables.append([])
                case "tr_open":
                    tables[-1].append([])
                case "th_open" | "td_open":
                    tables[-1][-1].append(content.content)
        return [
            dict(zip(head, row, strict=True))
            for head, *body in tables
            if set(columns) <= set(head)
            for row in body
        ]

    def _spans(self) -> Iterator[Token]:
        return (span for token in self._tokens for span in token.children or ())


@cache
def manual() -> list[Page]:
    tops = (SOURCE / "README.md", SOURCE / "CHANGELOG.md")
    return [Page(path) for path in (*tops, *sorted(SOURCE.glob("docs/**/*.md")))]


def page(name: str) -> Page:
    return next(page for page in manual() if page.path.name == name)


def checkout() -> list[Path]:
    """The top of the source tree, without its build folders."""
    return [
        path
        for path in sorted(SOURCE.iterdir())
        if not path.name.startswith("build") and not (path / "CMakeCache.txt").exists()
    ]


@cache
def sources() -> dict[Path, str]:
    """The text of every file but the manual, these checks and the frozen releases."""
    tops = [top for top in checkout() if not top.name.startswith(".")]
    return {
        file: file.read_text(errors="replace")
        for top in tops
        for file in (top, *top.rglob("*"))
        if file.is_file()
        and file.suffix not in (".md", ".pyc")
        and not re.match(r"docs/tests/|tests/abi/\d", str(file.relative_to(SOURCE)))
    }
