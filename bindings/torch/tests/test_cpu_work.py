"""register() changes nothing for work on the CPU."""

from support import run_python


def test_results_are_the_same_before_and_after() -> None:
    run_python(
        """
        import torch, tenon.torch
        from torch import nn
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        model = nn.TransformerEncoder(layer, 2).eval()
        x, padding = torch.randn(2, 3, 8), torch.tensor([[0, 0, 0], [0, 0, 1]]).bool()

        @torch.no_grad()
        def results():
            torch.manual_seed(1)
            with torch.autocast("cpu"):
                low = x @ x.mT
            encoded = model(x, src_key_padding_mask=padding)
            return encoded, layer.self_attn(x, x, x), low, torch.rand(2)

        def backward(device):
            leaf = torch.ones(2, device=device, requires_grad=True)
            (leaf * leaf).sum().backward()
            assert leaf.grad.tolist() == [2, 2]

        before = results()
        backward("cpu")
        import torch._dynamo
        tenon.torch.register(["host:0"])
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
            backward("cpu")
        torch.testing.assert_close(results(), before, rtol=0, atol=0)
        compiled = torch.compile(
            lambda x: x.to(torch.get_autocast_dtype("cpu")), backend="eager", fullgraph=True
        )
        assert compiled(x).dtype == torch.bfloat16
        backward("tenon")  # Although autograd started before there was such a device.
        leaf = torch.ones(2, device="tenon", requires_grad=True)
        torch.jit.CompilationUnit("def f(x):\\n  (x * x).sum().backward()\\n").f(leaf)
        assert leaf.grad.tolist() == [2, 2]

        store = torch.distributed.HashStore()
        torch.distributed.init_process_group(store=store, rank=0, world_size=1)
        torch.distributed.all_reduce(x)
        torch.distributed.destroy_process_group()
        """,
        GLOO_SOCKET_IFNAME="lo",
        CUDA_VISIBLE_DEVICES="",
    )


def test_a_forked_child_trains_as_its_parent_does() -> None:
    run_python(
        """
        import multiprocessing, torch, tenon.torch
        from torch.utils.checkpoint import checkpoint
        tenon.torch.register(["sim:0"])

        def train():
            torch.manual_seed(0)
            model = torch.nn.Linear(2, 2)
            optimizer = torch.optim.Adam(model.parameters())
            for batch in torch.utils.data.DataLoader(torch.rand(4, 2), 2, pin_memory=True):
                with torch.random.fork_rng(), torch.profiler.profile():
                    checkpoint(model, batch, use_reentrant=False).sum().backward()
                optimizer.step()
            return model.weight.tolist()

        torch.ones(2, device="tenon", requires_grad=True).sum().backward()
        expected = train()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(train) == expected
        """,
        CUDA_VISIBLE_DEVICES="",  # With a GPU of its own, PyTorch has no autograd after a fork.
    )
