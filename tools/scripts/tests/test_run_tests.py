# mypy: allow-untyped-defs, allow-untyped-calls
"""Runs run-tests.sh on tests that only say why they are skipped."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "run-tests.sh"


def run_strictly(*reasons):
    with tempfile.TemporaryDirectory() as build:
        with Path(build, "CTestTestfile.cmake").open("w") as tests:
            for i, reason in enumerate(reasons):
                output = rf"t{i}: Skipped\n{reason}\n[  SKIPPED ] t{i} (0 ms)\n"
                print(f"add_test(t{i} printf [[{output}]])", file=tests)
        environment = os.environ | {"STRICT": "1", "JOBS": "1"}
        return subprocess.run(
            [SCRIPT, build], env=environment, capture_output=True, text=True, check=False
        )


class RunTests(unittest.TestCase):
    def test_a_missing_gpu_may_skip_a_test(self):
        self.assertEqual(run_strictly("no GPU").returncode, 0)

    def test_the_reason_of_one_test_does_not_excuse_the_next(self):
        result = run_strictly("no GPU", "no toolkit")
        self.assertIn("SKIPPED t1: no toolkit\n", result.stdout)
        self.assertEqual(result.returncode, 1)


if __name__ == "__main__":
    unittest.main()
