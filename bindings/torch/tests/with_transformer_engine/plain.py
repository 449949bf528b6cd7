"""TransformerEngine's layers in plain PyTorch, as functions of their parameters by name."""

import math
from collections import defaultdict

import torch
from torch.nn import functional

_PLAIN = {
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "qgelu": lambda x: x * torch.sigmoid(1.702 * x),
    "relu": torch.relu,
    "srelu": lambda x: x.relu().square(),
    "silu": functional.silu,
}
_GATED = {
    "geglu": _PLAIN["gelu"],
    "qgeglu": _PLAIN["qgelu"],
    "reglu": torch.relu,
    "sreglu": _PLAIN["srelu"],
    "swiglu": functional.silu,
    "glu": torch.sigmoid,
}
ACTIVATIONS = [*_PLAIN, *_GATED, "clamped_swiglu"]


def activate(name, x, limit=7.0, alpha=1.702):
    if name in _PLAIN:
        return _PLAIN[name](x)
    a, b = x.chunk(2, -1)
    if name in _GATED:
        return _GATED[name](a) * b
    a = a.clamp(max=limit)
    return a * torch.sigmoid(alpha * a) * (b.clamp(-limit, limit) + 1)


class Fp8:
    """Rounds tensors as a recipe does. With a `history` the scales are delayed."""

    def __init__(self, history=0, margin=0, newest=False, powers_of_2=False):
        self.history, self.margin = history, margin
        self.newest, self.powers_of_2 = newest, powers_of_2
        self.seen = defaultdict(list)

    def scale(self, name, dtype):
        amaxes = self.seen[name][-(1 if self.newest or not self.history else self.history) :]
        if not amaxes:
            return torch.tensor(1.0)
        scale = torch.tensor(torch.finfo(dtype).max / 2**self.margin) / max(amaxes)
        return 2 ** scale.log2().floor() if self.powers_of_2 else scale

    def round(self, name, x, dtype):
        delayed = self.scale(name, dtype)
        self.seen[name].append(x.abs().max())
        scale, limit = delayed if self.history else self.scale(name, dtype), torch.finfo(dtype).max
        return (x * scale).clamp(-limit, limit).to(dtype).float() * (1 / scale)


class _RoundedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, fp8, name):
        ctx.x = fp8.round(f"{name} input", x, torch.float8_e4m3fn)
        ctx.weight = fp8.round(f"{name} weight", weight, torch.float8_e4m3fn)
        ctx.fp8, ctx.name = fp8, name
        return ctx.x @ ctx.weight.T

    @staticmethod
    def backward(ctx, gradient):
        rounded = ctx.fp8.round(f"{ctx.name} gradient", gradient, torch.float8_e5m2)
        return rounded @ ctx.weight, rounded.flatten(0, -2).T @ ctx.x.flatten(0, -2), None, None


class Layers:
    """Has float32 copies of a module's parameters, on the CPU."""

    def __init__(self, module, fp8=None, zero_centered_gamma=False, activation="gelu", **others):
        self.fp8, self.zero_centred, self.activation = fp8, zero_centered_gamma, activation
        self.activation_params = others.get("activation_params", {})
        self.parameters = {
            name: each.detach().float().cpu().requires_grad_()
            for name, each in module.named_parameters()
            if each.numel()
        }

    def norm(self, x, prefix=""):
        gamma = self.parameters[f"{prefix}weight"] + self.zero_centred
        if (beta := self.parameters.get(f"{prefix}bias")) is None:
            return functional.rms_norm(x, gamma.shape, gamma, 1e-5)
        return functional.layer_norm(x, gamma.shape, gamma, beta, 1e-5)

    def linear(self, x, *prefixes):
        """Several weights are one, end to end."""
        prefixes = prefixes or ("",)
        weight = torch.cat([self.parameters[f"{each}weight"] for each in prefixes])
        y = _RoundedProduct.apply(x, weight, self.fp8, prefixes[0]) if self.fp8 else x @ weight.T
        if f"{prefixes[0]}bias" not in self.parameters:
            return y
        return y + torch.cat([self.parameters[f"{each}bias"] for each in prefixes])

    def norm_linear(self, x):
        return self.linear(self.norm(x, "layer_norm_"))

    def mlp(self, x, prefix=""):
        hidden = self.linear(self.norm(x, f"{prefix}layer_norm_"), f"{prefix}fc1_")
        return self.linear(
            activate(self.activation, hidden, **self.activation_params), f"{prefix}fc2_"
        )

    def transformer(self, x, heads, angles=None):
        """Causal, on [sequence, batch, channels]."""
        prefix = "self_attention.layernorm_qkv."
        parts = [f"{prefix}{name}_" for name in ("query", "key", "value")]
        mixed = self.linear(self.norm(x, f"{prefix}layer_norm_"), *parts)
        sizes = [len(self.parameters[f"{part}weight"]) for part in parts]
        q, k, v = (it.unflatten(-1, (-1, x.size(-1) // heads)) for it in mixed.split(sizes, -1))
        if angles is not None:
            q, k = rotate(q, angles[: len(x)]), rotate(k, angles[: len(x)])
        attended = attend(*(it.transpose(0, 1) for it in (q, k, v)), band(len(x), len(x), after=0))
        x = x + self.linear(attended.transpose(0, 1), "self_attention.proj.")
        return x + self.mlp(x, "layernorm_mlp.")


def rotate(x, angles, interleaved=False):
    turning, rest = x[..., : angles.size(-1)], x[..., angles.size(-1) :]
    if interleaved:
        partners = torch.stack([-turning[..., 1::2], turning[..., ::2]], -1).flatten(-2)
    else:
        a, b = turning.chunk(2, -1)
        partners = torch.cat([-b, a], -1)
    return torch.cat([turning * angles.cos() + partners * angles.sin(), rest], -1)


def band(queries, keys, before=math.inf, after=math.inf, from_end=False):
    """True where a query sees a key."""
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries) * from_end
    return (ahead >= -before) & (ahead <= after)


def attend(q, k, v, seen, edit_scores=lambda scores: scores):
    """On [batch, sequence, heads, channels]. A query that sees no key gives zeros."""
    k, v = (it.repeat_interleave(q.size(2) // it.size(2), 2) for it in (k, v))
    scores = edit_scores(torch.einsum("bqhc,bkhc->bhqk", q, k) / math.sqrt(q.size(-1)))
    weights = scores.masked_fill(~seen, -1e30).softmax(-1) * seen
    return torch.einsum("bhqk,bkhc->bqhc", weights, v).flatten(2)


def error(ours, expected):
    """Relative to the whole of `expected`."""
    assert ours.device.type == "tenon" and ours.shape == expected.shape
    return float(
        (ours.detach().float().cpu() - expected.detach()).norm() / expected.detach().norm()
    )


def randomize(module):
    """Biases and norms begin with values that would hide a mistake.

    The new ones fit bfloat16, to which TransformerEngine rounds the bias of a product in fp8.
    """
    with torch.no_grad():
        for each in module.parameters():
            each.copy_((torch.randn(each.shape) * (0.15 if each.dim() > 1 else 0.5)).bfloat16())
    return module


def compare(ours, theirs, inputs, tolerance, module=None, layers=None, dtype=torch.float32):
    """The results of two functions, and the gradients of their inputs and parameters."""
    expected_inputs = [x.to(dtype).float().detach().requires_grad_() for x in inputs]
    our_inputs = [x.to("tenon", dtype).detach().requires_grad_() for x in inputs]
    result, expected = ours(*our_inputs), theirs(*expected_inputs)
    gradient = torch.randn(expected.shape).to(result.dtype)
    errors = {"result": error(result, expected)}
    result.backward(gradient.to("tenon"))
    expected.backward(gradient.float())
    pairs = dict(enumerate(zip(our_inputs, expected_inputs, strict=True)))
    if module is not None:
        pairs |= {name: (module.get_parameter(name), it) for name, it in layers.parameters.items()}
    errors |= gradient_errors(pairs)
    for pair in pairs.values():
        pair[0].grad = pair[1].grad = None
    assert all(each <= tolerance for each in errors.values()), errors


def gradient_errors(pairs):
    """A softmax cancels most of the gradient of the keys' bias, which leaves only rounding."""
    return {
        name: error(ours.grad, expected.grad)
        for name, (ours, expected) in pairs.items()
        if not str(name).endswith("key_bias")
    }
