"""Users' kernels, launched as they are and as operators."""

import struct
from typing import Any

import pytest

import tenon
from support import Simulator
from tenon._sources import only_reads

AFFINE = """
typedef struct { tn_f32 factor; tn_i32 offset; } Line;

TN_KERNEL(64) void affine(TN_GLOBAL tn_f32* x, Line line, tn_i64 count, tn_f32 last) {
  const tn_i64 i = tn_block_id(0) * tn_block_size(0) + tn_thread_id(0);
  if (i < count) x[i] = i + 1 < count ? x[i] * line.factor + line.offset : last;
}
"""


def test_a_portable_kernel_takes_tensors_numbers_and_structs(
    compiling_device: tenon.Device,
) -> None:
    parameters: list[tenon.typing.KernelParameter] = [tenon.Tensor, 8, tenon.int64, "float32"]
    affine = tenon.Program(AFFINE).function("affine", parameters)
    x = tenon.tensor([float(i) for i in range(100)])
    affine(x[1:], struct.pack("fi", 2, -1), 99, 0.5, grid=2, block=(64, 1))
    assert x.tolist() == [0, *range(1, 197, 2), 0.5]


def test_source_that_does_not_build_raises_the_log(compiling_device: tenon.Device) -> None:
    with pytest.raises(tenon.InvalidArgumentError, match="no_such_name"):
        tenon.Program("TN_KERNEL(1) void f() { no_such_name = 1; }")
    with pytest.raises(tenon.UnsupportedError):
        tenon.Program(AFFINE, "minimal")


def test_a_binary_loads_and_a_graph_outlives_its_program(sim: Simulator) -> None:
    binary = tenon.Program.compile("f = KIND", native=True, options=["-DKIND=iota"])
    x = tenon.zeros(3, "uint32")
    with tenon.capture() as graph:
        tenon.Program(binary).function("f", [tenon.Tensor, "uint32"])(x, 2**31, grid=3, block=1)
    graph.launch()
    assert x.tolist() == [2**31, 2**31 + 1, 2**31 + 2]


def test_a_wrong_launch_is_refused(sim: Simulator) -> None:
    program = tenon.Program("f = iota", native=True)
    iota, x = program.function("f", [tenon.Tensor, "uint32"]), tenon.zeros(1, "uint32")
    cases: list[tuple[Any, Any, type[Exception], str]] = [
        ((x,), 1, TypeError, "takes 2 arguments"),
        ((1, 1), 1, TypeError, "`argument 0`: expected a tensor"),
        ((x.to("sim:1"), 1), 1, ValueError, "a tensor on sim:0"),
        ((x, 1.5), 1, TypeError, "`argument 1`: expected an integer"),
        ((x, -1), 1, OverflowError, "fits uint32, given -1"),
        ((x, 2**32), 1, OverflowError, "fits uint32"),
        ((x, 1), (1, 1, 1, 1), ValueError, "`grid`"),
        ((x, 1), -1, ValueError, "`grid`"),
    ]
    for args, grid, error, message in cases:
        with pytest.raises(error, match=message):
            iota(*args, grid=grid, block=1)
    with pytest.raises(tenon.NotFoundError):
        program.function("g", [])
    with pytest.raises(tenon.InvalidArgumentError, match="`parameters`"):
        program.function("f", [0])


SPLIT = """
TN_KERNEL(256) void split(TN_GLOBAL T* low, TN_GLOBAL T* high, TN_GLOBAL const T* x, tn_f32 at,
                          tn_i64 n) {
  const tn_i64 i = (tn_i64)tn_block_id(0) * tn_block_size(0) + tn_thread_id(0);
  if (i >= n) return;
  low[i] = T_store(fmin(T_load(x[i]), at));
  high[i] = T_store(fmax(T_load(x[i]), at));
}
"""


@pytest.fixture(scope="module")
def split() -> tenon.Operator:
    op = tenon.define_operator(
        "test::split(out low: T[n...], out high: T[n...], in: T[n...], lambda: f32)"
        " where T: f16 | f32",
        autocast="lower",
    )
    op.implement(SPLIT, grid="n / 256")
    return op


def test_a_users_operator_is_called_like_any_other(
    compiling_device: tenon.Device, split: tenon.Operator
) -> None:
    x, high = tenon.tensor([1.0, 3.0]), tenon.zeros(2)
    assert tenon.ops.test.split is split and "test" in dir(tenon.ops)
    assert [it.tolist() for it in split(x, 2)] == [[1, 2], [2, 3]]
    assert split(input=x, lambda_=2.5, high=high)[1] is high and high.tolist() == [2.5, 3]
    assert split(x, 0.0, out=(None, high))[1] is high and high.tolist() == [1, 3]
    with pytest.raises(TypeError, match="a tuple of 2"):
        split(x, 0.0, out=high)


def test_a_users_operator_runs_on_every_device(device: tenon.Device, split: tenon.Operator) -> None:
    assert [it.tolist() for it in split(tenon.tensor([1.0, 3.0]), 2)] == [[1, 2], [2, 3]]


def test_a_users_operator_follows_its_autocast_policy(split: tenon.Operator) -> None:
    with tenon.autocast(dtype=tenon.bfloat16), pytest.raises(ValueError, match="given bf16"):
        split(tenon.ones(2), 0.0)


def test_a_bad_definition_is_refused(split: tenon.Operator) -> None:
    with pytest.raises(tenon.InvalidArgumentError):
        tenon.define_operator("test::broken(out y: f32[")
    with pytest.raises(tenon.AlreadyExistsError):
        tenon.define_operator("test::split(out y: f32[1])")
    with pytest.raises(tenon.InvalidArgumentError, match="grid"):
        split.implement(SPLIT, grid="m / 2")


@pytest.mark.parametrize(
    ("source", "expected"),
    [("void f(float* y, const float* __restrict__ x)", [False, True]),
     ("void f(float* const y /* const */,\n TN_GLOBAL T const *x) // f(int* a)", [False, True]),
     ("void f(const T* y, const T* x);\n#else\nvoid f(T* y, const T* x)", [False, True]),
     ("void f(const T** y, CONST T* x)", [False, False]),
     ("void f(PARAMETERS) {} void g(const T* y, const T* x)", [False, False]),
     ("", [False, False])],
)  # fmt: skip
def test_a_pointer_counts_as_written_unless_it_is_plainly_const(
    source: str, expected: list[bool]
) -> None:
    assert only_reads(source, "f", 2) == expected


def test_a_deterministic_call_refuses_a_kernel_whose_bits_may_vary() -> None:
    put = tenon.define_operator("varying::put(inout y: f32[])")
    put.implement("TN_KERNEL(1) void put(tn_f32* y) { *y = 2; }", block=1, deterministic=False)
    y = tenon.tensor(0.0, device="host")
    with (
        tenon.call_options(deterministic=True),
        pytest.raises(tenon.UnsupportedError, match="its bits may vary"),
    ):
        put(y)
    put(y)
    assert y.item() == 2
