"""Jobs that never name Tenon, with libraries that choose their own device."""

import pytest

import libraries
import support

# One of each library is enough to show that the redirect does not get in their way.
REDIRECTED = ["*_ranks", "*_fp16", "device_map_auto", "diffusers_loads*", "peft*", "safetensors*"]


@pytest.fixture(scope="module")
def expected():
    return libraries.on_cpu(["*"])


@pytest.fixture
def check(expected, subtests):
    def run(device, patterns, mode, ranks=1, **environment):
        support.device(device)
        results, messages = libraries.on_device(device, patterns, mode, ranks, **environment)
        assert "cannot adapt" not in messages
        assert len(results) >= max(len(patterns), 2)
        for name, ours in results.items():
            with subtests.test(name):
                libraries.check(name, ours, expected[name])

    return run


@pytest.mark.parametrize("device", ["opencl:0", "cuda:0"])
@pytest.mark.parametrize("mode, patterns", [("on", ["*"]), ("cuda", REDIRECTED)])
def test_jobs_give_the_cpus_results_with_nothing_on_the_cpu(check, device, mode, patterns):
    check(device, patterns, mode)


def test_two_ranks_with_a_device_each(check):
    check("sim:0", ["*_ranks"], "on", 2, TENON_FALLBACK="allow")


def test_two_ranks_that_share_a_device(check):
    check("opencl:0", ["accelerate_ranks", "trainer_ranks"], "on", 2)


def test_a_library_that_has_changed_or_chose_too_early_is_named(tmp_path):
    (tmp_path / "peft").mkdir()
    (tmp_path / "peft/__init__.py").touch()
    done = support.run_python(
        f"""
        import sys, accelerate, tenon.torch
        accelerate.PartialState()
        tenon.torch.register(["host:0"])
        assert accelerate.PartialState().device.type != "tenon"
        sys.path.insert(0, {str(tmp_path)!r})
        import peft
        """
    )
    assert "accelerate has picked" in done.stderr
    assert "cannot adapt this version of peft (it has no peft.utils.other)" in done.stderr
