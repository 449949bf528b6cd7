"""What the pages point to exists: files, headings and the names of the API."""

import re
from functools import cache

import pytest

from pages import SOURCE, Page, manual, page, sources

NAME = re.compile(r"(?<![\w.-])(?:tenon|TENON)_\w*[^\W_](?![\w*])")
# Names that the reader or a running program makes up.
MADE_UP = {
    *("tenon_NAME", "tenon_acme"),
    *("tenon_add", "tenon_sum", "tenon_softmax", "tenon_matmul_tiles", "tenon_fused_mul_exp_sum"),
}


@cache
def names_in_the_source() -> set[str]:
    return {
        name for text in sources().values() for name in re.findall(r"(?:tenon|TENON)_\w+", text)
    }


@pytest.mark.parametrize("page", manual(), ids=str)
def test_each_link_leads_to_a_file_and_a_heading(page: Page) -> None:
    broken = []
    for link in page.links():
        if re.match("https?:", link):
            continue
        name, _, anchor = link.partition("#")
        file = page.path.parent / name if name else page.path
        if not file.exists() or (anchor and anchor not in Page(file).anchors()):
            broken.append(link)
    assert not broken


@pytest.mark.parametrize("page", manual(), ids=str)
def test_each_name_is_in_the_source(page: Page) -> None:
    named = {name for span in page.code_spans() for name in NAME.findall(span)}
    assert not named - names_in_the_source() - MADE_UP


def test_the_readme_lists_every_page() -> None:
    listed = {SOURCE / link.partition("#")[0] for link in page("README.md").links()}
    assert not {it.path for it in manual()[1:]} - listed


def test_the_source_names_only_pages_that_exist() -> None:
    named = {name for text in sources().values() for name in re.findall(r"\bdocs/\S+\.md", text)}
    assert named and not [name for name in named if not (SOURCE / name).exists()]
