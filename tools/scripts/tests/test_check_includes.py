# mypy: allow-untyped-defs, allow-untyped-calls
"""Runs check_includes.py on a small project, into which each test plants one line."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "check_includes.py"

FILES = """
    plugin_api/include/tenon/plugin.h  loader/names.hpp  plugin_api/text/text.hpp
    core/include/tenon/tenon.h  core/src/memory/pool.hpp  core/src/device/device.hpp
    core/tests/rig.hpp  tests/support/paths.hpp
    ops/include/tenon/ops.h  ops/src/plan.hpp  conformance/runner/runner.hpp  tools/cli/commands.hpp
    plugins/common/host.hpp  plugins/cuda/driver.hpp  plugins/cuda/device.hpp
    plugins/cuda/prelude.cuh  bindings/python/src/call.hpp
""".split()  # noqa: SIM905


class CheckIncludes(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        subprocess.run(["git", "init", "--quiet", self.root], check=True)
        for file in FILES:
            self.write(file, "")

    def write(self, file, text):
        (self.root / file).parent.mkdir(parents=True, exist_ok=True)
        (self.root / file).write_text(text)

    def check(self, file, line):
        self.write(file, f"\n{line}\n")
        done = subprocess.run([sys.executable, SCRIPT, self.root], capture_output=True, text=True)
        (self.root / file).unlink()
        self.assertEqual(done.stderr, "")
        return done.returncode, done.stdout

    def refuses(self, file, line, why):
        code, output = self.check(file, line)
        self.assertEqual(code, 1, f"{file}: {line}")
        self.assertRegex(output, f"^{file}:2: error: .*{why}.*\n$")

    def test_includes_that_point_down_pass(self):
        for file, line in [
            ("loader/a.cpp", "#include <tenon/plugin.h>"),
            ("core/src/memory/a.cpp", '#include "loader/names.hpp"'),
            ("ops/src/a.cpp", "#include <tenon/tenon.h>"),
            ("tools/cli/a.cpp", '#include "conformance/runner/runner.hpp"'),
            ("plugins/hip/a.cpp", '#include "plugins/common/host.hpp"\n#include <vector>'),
            ("plugins/cuda/a.cpp", '#include "device.hpp"'),
            (
                "plugins/cuda/tests/a.cpp",
                '#include <tenon/ops.h>\n#include "tests/support/paths.hpp"',
            ),
            ("core/tests/a.cpp", '#include "core/src/memory/pool.hpp"'),
        ]:
            self.assertEqual(self.check(file, line), (0, ""), file)

    def test_the_core_stands_in_floors(self):
        down = '#include "core/src/device/device.hpp"\n#include "core/src/memory/pool.hpp"'
        self.assertEqual(self.check("core/src/memory/a.cpp", down), (0, ""))
        self.refuses("core/src/sync/a.cpp", '#include "core/src/memory/pool.hpp"', "above sync")
        for file in ("core/src/a.cpp", "core/src/attic/a.cpp"):
            self.assertIn("on no floor", self.check(file, "")[1])

    def test_no_units_of_the_core_form_a_cycle(self):
        self.write("core/src/memory/a.hpp", '#include "core/src/memory/b.hpp"')
        self.write("core/src/memory/b.hpp", '#include "core/src/memory/pool.hpp"')
        source = "core/src/memory/pool.cpp"
        self.assertEqual(self.check(source, '#include "core/src/memory/pool.hpp"'), (0, ""))
        code, output = self.check(source, '#include "core/src/memory/a.hpp"')
        self.assertEqual(code, 1)
        self.assertRegex(output, "form a cycle: .*memory/pool")

    def test_no_include_points_up(self):
        self.refuses("plugin_api/include/a.h", "#include <tenon/tenon.h>", "outside")
        self.refuses("loader/a.cpp", "#include <tenon/tenon.h>", "outside")
        self.refuses("core/src/memory/a.cpp", "#include <tenon/ops.h>", "outside")
        self.refuses("ops/src/a.cpp", '#include "plugin_api/text/text.hpp"', "outside")
        self.refuses("conformance/a.cpp", '#include "tools/cli/commands.hpp"', "outside")

    def test_clients_use_only_public_headers(self):
        for part in ("ops", "tools/cli", "tools/bench", "bindings/torch", "examples/hello"):
            for header in (
                "core/src/memory/pool.hpp",
                "loader/names.hpp",
                "plugins/cuda/driver.hpp",
            ):
                self.refuses(f"{part}/a.cpp", f'#include "{header}"', "outside")
        self.refuses("tools/bench/a.cpp", '#include "ops/src/plan.hpp"', "outside")
        self.refuses("bindings/torch/a.cpp", '#include "bindings/python/src/call.hpp"', "outside")

    def test_a_plugin_uses_neither_the_core_nor_another_plugin(self):
        self.refuses("plugins/hip/a.cpp", "#include <tenon/tenon.h>", "outside")
        self.refuses("plugins/hip/a.cpp", '#include "plugins/cuda/driver.hpp"', "outside")
        self.refuses("plugins/common/a.cpp", '#include "plugins/cuda/driver.hpp"', "outside")
        self.refuses("examples/minimal_plugin/a.c", "#include <tenon/tenon.h>", "outside")

    def test_a_public_header_uses_no_private_one(self):
        self.refuses(
            "core/include/tenon/a.h", '#include "core/src/memory/pool.hpp"', "not installed"
        )

    def test_the_product_uses_nothing_of_the_tests(self):
        self.refuses("core/src/memory/a.cpp", '#include "core/tests/rig.hpp"', "for tests")

    def test_tests_above_the_core_stay_out_of_it(self):
        self.refuses("ops/graph/tests/a.cpp", '#include "core/src/memory/pool.hpp"', "private")
        self.refuses("plugins/cuda/tests/a.cpp", '#include "loader/names.hpp"', "private")

    def test_no_spelling_is_a_back_door(self):
        for line, why in [
            ('#include "../core/src/memory/pool.hpp"', "from the root"),
            ("#include <tenon/../../src/pool.hpp>", "from the root"),
            (f'#include "{self.root}/core/src/memory/pool.hpp"', "from the root"),
            ('  #  include"./core//src/memory/pool.hpp"', "outside"),
            ("#include <core/src/memory/pool.hpp>", "outside"),
            ('#include "pool.hpp"', "outside"),
            ("#include POOL", "name the file"),
        ]:
            self.refuses("ops/a.cpp", line, why)

    def test_a_link_counts_as_its_target(self):
        (self.root / "ops/link.hpp").symlink_to("../core/src/memory/pool.hpp")
        self.refuses("ops/a.cpp", '#include "link.hpp"', "core/src/memory/pool.hpp is outside")

    def test_cmake_takes_no_source_from_another_part(self):
        for path in ("../cuda", "${PROJECT_SOURCE_DIR}/plugins/cuda"):
            self.refuses("plugins/hip/CMakeLists.txt", f"embed({path}/prelude.cuh)", "outside")

    def test_a_new_folder_needs_a_place(self):
        code, output = self.check("extras/a.cpp", "")
        self.assertEqual(code, 1)
        self.assertIn("in no part", output)


if __name__ == "__main__":
    unittest.main()
