from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenon
from support import run_python
from tenon import ops
from tenon.fusion import Value


@tenon.fuse
def scaled_norm(x: Any, bias: Any, scale: Any) -> Any:
    y = ops.relu(x * scale + bias)
    return (y * y).sum(-1)


def test_a_fused_function_gives_what_numpy_does(device: tenon.Device) -> None:
    rng = np.random.default_rng(1)
    for rows, columns, scale in [(3, 5, 0.5), (40, 7, -2.0), (0, 7, 1.0), (1, 1, 3)]:
        x, bias = rng.normal(size=(rows, columns)).astype("f4"), np.ones(columns, "f4")
        result = scaled_norm(tenon.tensor(x), tenon.tensor(bias), scale)
        assert (result.device, result.dtype) == (device, tenon.float32)
        assert_allclose(result, (np.maximum(x * scale + bias, 0) ** 2).sum(-1), rtol=1e-5)


def test_a_chain_with_a_reduction_is_one_kernel(compiling_device: tenon.Device) -> None:
    x, bias, before = (
        tenon.tensor([[1.0, -2.0]] * 2),
        tenon.zeros(2),
        compiling_device.fallback_count(),
    )
    plan = scaled_norm.plan(x, bias, 2.0)
    assert [(it.kind, it.kernels) for it in plan.segments] == [("reduction", 1)]
    assert plan.fallback is None and "reduction" in str(plan)
    assert scaled_norm(x, bias, 2.0).tolist() == [4, 4]
    assert compiling_device.fallback_count() == before


def test_a_function_is_traced_once_for_each_kind_of_input() -> None:
    traced = []

    @tenon.fuse
    def double(x: Value) -> Value:
        traced.append((x.dtype.name, x.ndim))
        return 2 * x

    for shape, dtype in [(2, "f32"), (9, "f32"), ((2, 2), "f32"), (2, "i8"), (3, "i8")]:
        assert double(tenon.ones(shape, dtype)).dtype == tenon.DType(dtype)  # type: ignore[arg-type]
    assert traced == [("float32", 1), ("float32", 2), ("int8", 1)]


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_numbers_mean_what_they_do_unfused(shape: tuple[int, ...], dtype: str) -> None:
    def work(x: Any, k: Any) -> Any:
        return x * 0.1, np.float32(3) - x, x * k, x + 1, ops.clamp(x, high=0), x == 1

    x = tenon.ones(shape, dtype)
    for fused, eager in zip(tenon.fuse(work)(x, 0.1), work(x, 0.1), strict=True):
        assert (fused.dtype, fused.tolist()) == (eager.dtype, eager.tolist())


def test_a_number_keeps_every_digit_for_a_float64_that_the_function_makes() -> None:
    def work(x: Any, k: Any, n: Any) -> Any:
        wide = x.astype("float64")
        return wide * k, wide * (1 / n), wide * (n * 0.1), x * k

    x = tenon.ones(2, "int32")
    results = tenon.fuse(work)(x, 0.1, 3)
    assert [it.tolist()[0] for it in results[:3]] == [0.1, 1 / 3, 3 * 0.1]
    assert results[3].dtype == tenon.float32


def test_arithmetic_on_numbers_alone_is_pythons_at_each_call(device: tenon.Device) -> None:
    def work(x: Any, k: Any, n: Any) -> Any:
        return x * (k * k * 1e50), x + -n // 2 % 5, x * n**-0.5, x * ((n > 3) ^ True)

    fused, x = tenon.fuse(work), tenon.ones(2)
    for numbers in [(1e-25, 3), (2e-25, 64)]:
        for result, eager in zip(fused(x, *numbers), work(x, *numbers), strict=True):
            assert (result.dtype, result.tolist()) == (eager.dtype, eager.tolist())


def test_an_operator_that_has_taken_the_name_fusion_is_left_alone() -> None:
    run_python("""
        import ctypes, struct, pytest, tenon
        # Only the C API lets such a name be taken. This is a tenon_schema, as far as `autocast`.
        name = ctypes.create_string_buffer(b"fusion")
        schema = struct.pack("IIPII", 24, 0, ctypes.addressof(name), 1, 0)
        assert ctypes.CDLL("libtenon.so.1").tenon_schema_register(schema, None) == 0
        mine = tenon.operator("fusion")
        x = tenon.ones(2, device="host")
        with pytest.raises(tenon.Error, match="fusion version 1 is already defined"):
            tenon.fuse(lambda it: it + 1)(x)
        with pytest.raises(tenon.UnsupportedError, match="no kernel"):
            mine()
    """)


def test_a_sum_over_a_product_is_a_matmul() -> None:
    fusion = tenon.Fusion()
    a, b = fusion.input("f32", (None, None)), fusion.input("f32", (None, None))
    fusion.output((a.unsqueeze(-1) * b.T.unsqueeze(0)).sum(1), a @ b.transpose())
    x, y = np.arange(6, dtype="f4").reshape(2, 3), np.arange(12, dtype="f4").reshape(4, 3)
    segment = fusion.plan(x, y).segments[0]
    assert (segment.kind, segment.sizes) == ("matmul", (1, 2, 4, 3))
    assert segment.layouts[:2] == ("row-major", "column-major")
    out = tenon.empty((2, 4))
    first, second = fusion(x, y, out=(None, out))
    assert second is out and first.tolist() == out.tolist() == (x @ y.T).tolist()


def test_sizes_and_random_values_come_with_each_run(device: tenon.Device) -> None:
    fusion = tenon.Fusion()
    x, count = fusion.input(tenon.float32, [None]), fusion.size_input()
    shape = (count, *x.shape)
    fusion.output(fusion.uniform(shape), x.broadcast(shape) + fusion.full(shape, 2.0))
    tenon.random.seed(4)
    drawn, total = fusion(tenon.arange(3.0), sizes=[2])
    assert drawn.tolist() == tenon.random.Generator(4).uniform((2, 3)).tolist()
    assert total.tolist() == [[2, 3, 4]] * 2
    again, _ = fusion(tenon.arange(3.0), sizes=[2], state=tenon.random.Generator(4).state)
    assert again.tolist() == drawn.tolist()


def test_a_tensor_of_rank_0_is_promoted_as_it_is_unfused() -> None:
    def scale(x: Any, factor: Any) -> Any:
        return x * factor

    x = tenon.ones((), "f16")
    assert tenon.fuse(scale)(x, 0.5).dtype == scale(x, 0.5).dtype == x.dtype
    fusion = tenon.Fusion()
    assert (fusion.input("f16") * fusion.scalar("f64")).dtype == x.dtype


def test_any_operator_can_be_part_of_a_fusion(device: tenon.Device) -> None:
    def work(table: Any, indices: Any, bias: Any) -> Any:
        x = ops.layer_norm(ops.gather_rows(table, indices, (0, 3)) * 2, bias=bias, epsilon=0.5)
        return ops.log1p(ops.softmax(x, 0)), ops.cumprod(indices + 1, dtype="f32"), ops.sum(x)

    inputs = tenon.random.uniform((3, 4)), tenon.tensor([2, 0]), tenon.arange(4.0)
    for fused, eager in zip(tenon.fuse(work)(*inputs), work(*inputs), strict=True):
        assert (fused.dtype, fused.shape) == (eager.dtype, eager.shape)
        assert_allclose(fused, eager, rtol=1e-5)
    segments = tenon.fuse(lambda x: ops.softmax(x * 2)).plan(inputs[0]).segments
    assert [(it.kind, it.operators) for it in segments] == [
        ("pointwise", "mul"),
        ("operator", "softmax"),
    ]


def test_a_fault_of_an_operator_in_a_fusion_is_raised(device: tenon.Device) -> None:
    look_up = tenon.fuse(lambda table, indices: ops.gather_rows(table, indices + 1))
    with pytest.raises(tenon.KernelFaultError, match="an index is out of range"):
        look_up(tenon.ones((2, 2)), tenon.tensor([1])).tolist()


def test_what_cannot_be_fused_is_refused() -> None:
    fusion, other = tenon.Fusion(), tenon.Fusion()
    x: Any = fusion.input("i32", [None])
    with pytest.raises(tenon.InvalidArgumentError, match="one of another"):
        x + other.input("i32")
    with pytest.raises(TypeError, match="one of the fusion's inputs"):
        ops.add(tenon.ones(1), x)
    with pytest.raises(TypeError, match="not known until it runs"):
        bool(x)
    with pytest.raises(tenon.UnsupportedError, match="scatter_rows"):
        ops.scatter_rows(x, x, x)
    with pytest.raises(tenon.InvalidArgumentError, match="softmax: `in`: expected a float"):
        ops.softmax(x)
    with pytest.raises(TypeError, match="`epsilon`: expected a constant"):
        tenon.fuse(lambda it, small: ops.rms_norm(it, epsilon=small))(tenon.ones(2), 1e-3)
    with pytest.raises(tenon.InvalidArgumentError, match="`shape`"):
        fusion.input("i32", [-2])
    fusion.output(x + fusion.scalar("i32"))
    with pytest.raises(TypeError, match="takes 2 inputs"):
        fusion(tenon.ones(2, "i32"))
    with pytest.raises(TypeError, match="a number for i32"):
        fusion(tenon.ones(2, "i32"), 0.5)
    with pytest.raises(tenon.InvalidArgumentError, match="f32"):
        fusion(tenon.ones(2), 1)


def test_a_graph_past_the_limit_is_refused() -> None:
    x = tenon.Fusion().input("f32")
    with pytest.raises(tenon.InvalidArgumentError, match="4096"):
        for _ in range(5000):
            x = -x
