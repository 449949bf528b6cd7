"""Modules of torch.nn that take another way on a device that PyTorch does not know."""

import copy

import torch
from torch import nn

import support


def test_a_module_that_moves_keeps_its_parameters(sim: torch.device) -> None:
    model = nn.Sequential(nn.Embedding(3, 3), nn.Linear(3, 3, bias=False))
    model[1].weight = weight = model[0].weight
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    twin = copy.deepcopy(model)
    twin_optimizer = torch.optim.SGD(twin.parameters(), lr=0.1)
    for place in (sim, torch.device("tenon:0"), torch.device("cpu"), sim):
        model.to(place)
        assert model[0].weight is model[1].weight is weight and weight.device == place
        for each, its_optimizer in ((model, optimizer), (twin, twin_optimizer)):
            each(torch.arange(3, device=each[0].weight.device)).sum().backward()
            its_optimizer.step()
    support.same(weight, twin[0].weight)


def test_a_parameter_can_be_offloaded_through_its_data(sim: torch.device) -> None:
    weight = nn.Parameter(torch.ones(2, device=sim))
    weight.data = weight.data.cpu()
    assert weight.is_cpu
    with torch.inference_mode():
        assert torch._has_compatible_shallow_copy_type(weight, weight.to(sim))
    assert not torch._has_compatible_shallow_copy_type(weight.to(sim), weight.to("meta"))


def test_a_transformer_encoder_infers_on_the_device_with_padding(host: torch.device) -> None:
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = nn.TransformerEncoder(layer, 2).eval()
    x, padding = torch.randn(2, 3, 8), torch.tensor([[0, 0, 0], [0, 0, 1]]).bool()
    with torch.no_grad():
        expected = model(x, src_key_padding_mask=padding)
        ours = model.to(host)(x.to(host), src_key_padding_mask=padding.to(host))
    assert support.aten_fallbacks() == {}
    support.same(ours[~padding], expected[~padding])  # The CPU leaves zeros for the padding.
