"""What earlier releases stored opens whole, in a process with only the default devices."""

from pathlib import Path

import pytest

from support import run_python

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("release", ["1.0"])
def test_checkpoints_and_random_states_open_whole(release: str) -> None:
    run_python(
        f"""
        import os, pickle, sys, pytest, torch, tenon.torch
        from torch.testing import assert_close
        sys.path.append({str(STORED)!r})
        import write
        os.chdir({str(STORED / release)!r})
        tenon.torch.register()
        assert torch.tenon.device_count() == 1

        def check(saved, device):
            stored = saved["stored"]
            assert {{str(tensor.device) for tensor in stored.values()}} == {{device}}
            assert_close(write.on_cpu(stored), saved["expected"], rtol=0, atol=0)
            stored["column"].fill_(-1)
            assert stored["whole"][:, 2].tolist() == [2, -1, -1]
            assert saved["model"]["0.weight"].data_ptr() == saved["model"]["2.weight"].data_ptr()
            model = write.new_model().to(device)
            model.load_state_dict(saved["model"])
            optimizer = torch.optim.AdamW(model.parameters())
            optimizer.load_state_dict(saved["optimizer"])
            write.step(model, optimizer)
            assert_close(write.on_cpu(model.state_dict()), saved["after_a_step"])

        check(torch.load("checkpoint_0.pt"), "tenon:0")
        with pytest.warns(UserWarning, match="no device tenon:1"):
            check(torch.load("checkpoint_1.pt"), "tenon:0")
            check(torch.load("checkpoint_1.pt", mmap=True), "tenon:0")
            assert pickle.load(open("tensor.pickle", "rb")).tolist() == [0, 1, 2]

        saved = torch.load("random.pt")
        torch.tenon.set_rng_state_all(saved["all"])
        drawn = torch.randn(4, device="tenon", generator=pickle.loads(saved["generator"]))
        assert torch.equal(drawn.cpu(), saved["next_of_generator"])
        for name, expected in zip(["host:0", "sim:0"], saved["next"], strict=True):
            assert torch.equal(torch.rand(4, device=tenon.torch.device(name)).cpu(), expected)
        check(torch.load("checkpoint_1.pt"), "tenon:1")
        """,
        TENON_DEVICE="host:0",
    )
