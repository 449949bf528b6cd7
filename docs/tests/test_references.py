"""The references name all that exists and nothing else, with the code's own values."""

import re
from pathlib import Path

import pytest

from pages import SOURCE, page, sources

UNITS = {"KiB": "* 2**10", "MiB": "* 2**20", "GiB": "* 2**30", "^": "**", ",": ""}
DEFINITION = r"(?:#define {0} |constexpr [\w:]+ {0} = |^{0} = )(.*?)\s*(?:;|//|$)"


def code_in(cell: str) -> list[str]:
    return re.findall("`(.*?)`", cell)


def product(*suffixes: str, under: Path = SOURCE) -> str:
    """The text of the files with these suffixes, without the tests."""
    return "\n".join(
        text
        for file, text in sources().items()
        if file.suffix in suffixes
        and file.is_relative_to(under)
        and "tests" not in file.relative_to(SOURCE).parts
    )


def test_each_variable_that_is_read_is_a_setting() -> None:
    quoted = set(re.findall(r'"(TENON_\w+)"', product(".c", ".cpp", ".hpp", ".py")))
    read = quoted - set(re.findall(r"(?:#define |^  )(TENON_\w+)", product(".h"), re.MULTILINE))
    read |= set(re.findall(r"\$\{(TENON_\w+):-", product(".sh")))
    read |= set(re.findall(r"(?:option\(|ENV\{)(TENON_\w+)", product(".txt", ".cmake")))
    assert {"TENON_LOG", "TENON_SIM", "TENON_SDKS", "TENON_UNITY"} <= read
    assert not read - set(re.findall(r"TENON_\w+", page("settings.md").text))


def test_each_option_is_beside_its_variable() -> None:
    struct = re.search(r"struct tenon_options \{(.*?)\}", product(".h"), re.DOTALL)
    assert struct
    fields = set(re.findall(r"(\w+);", re.sub("//.*", "", struct[1]))) - {"size", "reserved"}
    listed = {
        row["C option"].strip("`"): row["Variable"].strip("`")
        for row in page("settings.md").rows("Variable", "C option")
    }
    assert listed == {field: f"TENON_{field.upper()}" for field in fields} | {"flags": ""}


def arithmetic(expression: str) -> int:
    assert re.fullmatch(r"[\d\s()<*+-]+", expression), expression
    return int(eval(expression))


def stated(figure: str) -> int:
    for text, meaning in UNITS.items():
        figure = figure.replace(text, meaning)
    return arithmetic(figure)


def constant(expression: str, code: str) -> int:
    """The value of a C++ expression of integers, and of constants that `code` defines once."""

    def value(name: re.Match[str]) -> str:
        found = set(re.findall(DEFINITION.format(name[0]), code, re.MULTILINE))
        assert len(found) == 1, f"{name[0]} has {len(found)} definitions"
        return str(constant(found.pop(), code))

    plain = re.sub(r"\w+_t\{(\d+)\}|\b(\d+)U?L*\b", r"\1\2", expression.replace("'", ""))
    return arithmetic(re.sub(r"[A-Za-z_]\w*", value, plain))


@pytest.mark.parametrize("row", page("limits.md").rows("At most"), ids=lambda row: row["What"])
def test_a_limit_is_that_of_the_code(row: dict[str, str]) -> None:
    link = re.fullmatch(r"\[`(.*)`\]\(\.\./(.*)\)", row["Constant"])
    assert link
    code = product(".h", ".hpp", ".cpp", ".py", under=SOURCE / link[2])
    assert stated(row["At most"]) == constant(link[1], code)


def test_each_limit_in_a_public_header_is_stated() -> None:
    public = set(re.findall(r"#define (TENON_\w*MAX_\w+)", product(".h")))
    assert public and not public - set(page("limits.md").code_spans())
