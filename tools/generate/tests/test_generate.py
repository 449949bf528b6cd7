"""A definition reaches every generated file, and a wrong or stale one is an error."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "main.py"

FAMILY = """
title = "Windows"

[[operators]]
names = "slide"
params = "out, in[..., n], width: int = 3, scale?: float, edge: zero|wrap = zero"
summary = "Sums of neighbours"
shape = "check_{name}"
portable = "plan_{name}"
"""


class Generate(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.definition = self.root / "ops/families/windows/operators.toml"
        self.definition.parent.mkdir(parents=True)

    def run_on(self, text: str, *options: str) -> tuple[int, str]:
        self.definition.write_text(text)
        command = [sys.executable, "-B", str(SCRIPT), *options, str(self.root)]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stderr

    def test_a_definition_reaches_each_file(self) -> None:
        self.assertEqual(self.run_on(FAMILY), (0, ""))
        for file, expected in {
            "plugin_api/include/tenon/operators.h": "// slide(out, in[..., n], width: int = 3,",
            "docs/operator-list.md": "| Sums of neighbours |",
            "ops/include/tenon/ops/standard.hpp": "int64_t width = 3",
            "ops/families/catalog.hpp": '{"slide", portable::plan_slide}',
        }.items():
            text = (self.root / file).read_text()
            self.assertIn(expected, text)
            self.assertIn("Generated", text.partition("\n")[0])

    def test_a_choice_is_text_with_its_words_listed(self) -> None:
        self.run_on(FAMILY)
        for file, expected in {
            "docs/operator-list.md": r"edge: zero\|wrap = zero",
            "ops/include/tenon/ops/standard.hpp": 'std::string_view edge = "zero"',
            "ops/families/catalog.hpp": 'slide_edge_words[] = {\n    "zero",\n    "wrap",',
        }.items():
            self.assertIn(expected, (self.root / file).read_text())

    def test_a_stale_file_fails_the_check_and_is_left_alone(self) -> None:
        self.run_on(FAMILY)
        self.assertEqual(self.run_on(FAMILY, "--check"), (0, ""))
        status, errors = self.run_on(FAMILY.replace("neighbours", "others"), "--check")
        self.assertEqual(status, 1)
        self.assertIn("operator-list.md is out of date", errors)
        self.assertNotIn("others", (self.root / "docs/operator-list.md").read_text())

    def test_a_mistake_is_named(self) -> None:
        for old, new, cause in (
            ("int = 3", "integer", "width: integer"),
            ("= zero", "= one", "one of its words as the default"),
            ("summary", "sumary", "sumary"),
            ("names", "name", "'names' is missing"),
            ('"slide"', '"slide slide"', "more than once: slide"),
            ("portable =", "cpp_name =", "slide needs a kernel"),
            ("summary =", "decomposition.slid =", "given slid"),
            ("summary =", "rule =", "expected a rule"),
        ):
            status, errors = self.run_on(FAMILY.replace(old, new))
            self.assertEqual(status, 2, errors)
            self.assertIn(cause, errors)


if __name__ == "__main__":
    unittest.main()
