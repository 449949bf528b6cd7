"""A number never wraps: it gives the right result, or an OverflowError."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import tenon
from tenon import ops

VALUES: dict[str, list[Any]] = {
    "bool": [False, True],
    "uint8": [0, 2, 3, 44, 255],
    "int8": [-128, -1, 0, 44, 127],
    "int32": [-(2**31), 2, 2**24, 2**24 + 1, 2**31 - 1],
    "int64": [-(2**63), 3, 2**53, 2**53 + 1, 2**63 - 1],
    "float16": [-math.inf, -65504, 0, 2048, 2050, 65504, math.inf, math.nan],
    "bfloat16": [-258, -256, 256, 258, 2**70, math.inf],
    "float32": [-(2**24), 2**24, 2**24 + 2, 2**70, math.inf, math.nan],
    "float64": [2**53, 2**53 + 2, 2**63, -math.inf],
}
NUMBERS: list[Any] = [
    True, -1, 2, 2.5, -0.5, 44, 256, 257, -257, 300, 2049, 70000, 2**24 + 1, -(2**24) - 1, 2.0**24,
    2**53 + 1, 2.0**53, 2**63 - 1, 2**63, 2.0**63, -(2**63) - 1, 2**70, 2**70 + 1, 1e300,
    -(10**400), math.inf, math.nan,
]  # fmt: skip


def eager(function: Callable[..., Any], x: tenon.Tensor, number: Any) -> Any:
    return function(x, number)


def as_argument(function: Callable[..., Any], x: tenon.Tensor, number: Any) -> Any:
    fused = tenon.fuse(function)
    fused(x, type(number)(1))  # What was traced for one number serves for any other.
    return fused(x, number)


def as_constant(function: Callable[..., Any], x: tenon.Tensor, number: Any) -> Any:
    return tenon.fuse(lambda x: function(x, number))(x)


each_way = pytest.mark.parametrize("way", [eager, as_argument, as_constant])


@each_way
@pytest.mark.parametrize("dtype", VALUES)
def test_a_comparison_is_exact(way: Callable[..., Any], dtype: str) -> None:
    names = ("eq", "ne", "lt", "le", "gt", "ge")

    def compare(x: Any, n: Any) -> Any:
        return [getattr(ops, name)(*pair) for name in names for pair in ((x, n), (n, x))]

    x = tenon.tensor(VALUES[dtype], dtype)
    for n in NUMBERS:
        expected = [
            [getattr(operator, name)(*(it, n)[::order]) for it in VALUES[dtype]]
            for name in names
            for order in (1, -1)
        ]
        assert [it.tolist() for it in way(compare, x, n)] == expected, n


@each_way
def test_a_number_beyond_the_dtype_gives_the_result_that_there_is(
    device: tenon.Device, way: Callable[..., Any]
) -> None:
    x = tenon.tensor([0, 44, 200], "uint8")
    cases: list[tuple[Callable[..., Any], Any, list[Any]]] = [
        (operator.eq, 300, [False] * 3),
        (operator.lt, np.int64(300), [True] * 3),
        (lambda x, n: ops.clamp(x, 1, n), 256, [1, 44, 200]),
        (lambda x, n: ops.clamp(x, -n), 2**70, [0, 44, 200]),
        (ops.minimum, np.uint64(2**63), [0, 44, 200]),
        (lambda x, n: ops.maximum(-n, x), 1, [0, 44, 200]),
        (ops.logical_and, 256, [False, True, True]),
        (lambda x, n: ops.logical_and(x.astype("f32"), n), 1e-60, [False, True, True]),
        (operator.truediv, 512, [0, 44 / 512, 200 / 512]),
        (lambda x, n: x.astype("f32") * n, 2**70, [0, 44 * 2**70, 200 * 2**70]),
        (lambda x, n: x.astype("f16") / n, 2**17, [0, 44 / 2**17, 200 / 2**17]),
        (lambda x, n: ops.clamp(x.astype("f16"), -n, n), 1e300, [0, 44, 200]),
        (lambda x, n: x.astype("f64") * n, 2.0**900, [0, 44 * 2**900, 200 * 2**900]),
        (lambda x, n: x + n * n // 2**139, 2**70, [2, 46, 202]),
    ]
    for function, number, expected in cases:
        assert way(function, x, number).tolist() == expected, number


@each_way
@pytest.mark.parametrize(
    ("dtype", "number"),
    [("uint8", 256), ("uint8", -1), ("int8", np.int32(128)), ("int32", 2**31), ("int64", 2**63),
     ("float32", 1e39), ("float64", -(10**5000))],
    ids=lambda it: it if isinstance(it, str) else "",
)  # fmt: skip
def test_an_operand_that_does_not_fit_is_refused(
    way: Callable[..., Any], dtype: str, number: Any
) -> None:
    for function in (
        ops.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.pow,
        lambda x, n: n - x, lambda x, n: ops.where(x > 0, x, n), lambda x, n: ops.clamp(x, n, n),
    ):  # fmt: skip
        with pytest.raises(OverflowError, match=f"fits {dtype}"):
            way(function, tenon.ones(2, dtype), number)


@pytest.mark.parametrize(
    ("dtype", "number"),
    [("uint8", 300), ("uint8", -1), ("uint8", 256.0), ("int8", np.int64(-129)), ("int32", math.nan),
     ("int32", math.inf), ("int64", 2**63), ("int64", 2.0**63), ("int64", np.uint64(2**63)),
     ("float16", 65520), ("bfloat16", -1e39), ("float32", 2**128)],
)  # fmt: skip
def test_a_number_that_does_not_fit_is_never_stored(dtype: str, number: Any) -> None:
    x, fusion = tenon.ones(2, dtype), tenon.Fusion()
    stores: tuple[Callable[[], object], ...] = (
        lambda: tenon.full(2, number, dtype),
        lambda: tenon.tensor(number, dtype),
        lambda: tenon.tensor([[1, number]], dtype),
        lambda: ops.copy(number, out=x),
        lambda: x.__setitem__(0, number),
        lambda: x.__setitem__(tenon.tensor([1]), number),
        lambda: fusion.full([2], number, dtype),
        lambda: tenon.fuse(lambda n: n.astype(dtype))(number),
    )
    for store in stores:
        with pytest.raises(OverflowError, match=f"fits {dtype}"):
            store()
    assert x.tolist() == [1, 1]


def test_a_number_that_fits_is_stored_whole_or_rounded_once() -> None:
    for dtype, number, expected in [
        ("int64", 2**53 + 1, 2**53 + 1), ("int64", -(2.0**63), -(2**63)), ("uint8", 255.9, 255),
        ("bool", 256, True), ("bool", 2**64, True), ("float32", 2**70, 2**70),
        ("float16", 65519, 65504), ("float16", -math.inf, -math.inf),
    ]:  # fmt: skip
        assert tenon.full(1, number, dtype).tolist() == [expected]
        assert tenon.tensor([number, 0.0], dtype).tolist() == [expected, 0]
    assert math.isnan(tenon.tensor([math.nan, 1], "float16").tolist()[0])
    assert (tenon.tensor([0.1]) == 0.1).tolist() == [True]
    assert tenon.tensor([2**64 - 1], "uint64").tolist() == [2**64 - 1]
    for data in ([2**63, -1], [1e39]):
        with pytest.raises(OverflowError):
            tenon.tensor(data)


def test_an_operator_in_place_leaves_its_target_alone() -> None:
    x = tenon.ones(2, "uint8")
    for name in ("iadd", "imul", "iand", "ixor"):
        with pytest.raises(OverflowError, match=r"`b`: .* fits uint8, given 257"):
            getattr(operator, name)(x, 257)
    assert x.tolist() == [1, 1]


def test_every_element_of_a_range_must_fit() -> None:
    assert tenon.arange(255, -1, -85, "uint8").tolist() == [255, 170, 85, 0]
    assert tenon.arange(2**53, 2**53 + 2).tolist() == [2**53, 2**53 + 1]
    assert tenon.arange(300, 0, dtype="uint8").shape == (0,)
    for bounds, dtype in [((257,), "u8"), ((-1, 2), "u8"), ((2**63 - 1, 2**63 + 1), "i64"),
                          ((0, 80000, 10000), "f16")]:  # fmt: skip
        with pytest.raises(OverflowError):
            tenon.arange(*bounds, dtype=dtype)  # type: ignore[misc, arg-type]
    with pytest.raises(tenon.InvalidArgumentError, match="whole"):
        tenon.arange(0, 2, 0.5, "int32")


def test_a_fusions_scalar_must_fit_its_dtype_and_its_uses() -> None:
    fusion = tenon.Fusion()
    x, compared, added = fusion.input("u8", [None]), fusion.scalar("i16"), fusion.scalar("i64")
    fusion.output(x == compared, x + added)
    given = tenon.tensor([44], "uint8")
    assert [it.tolist() for it in fusion(given, 300, 200)] == [[False], [244]]
    for numbers, message in [((2**16 + 44, 0), "`input 1`.*int16"), ((0, 300), "`input 2`.*uint8")]:
        with pytest.raises(OverflowError, match=message):
            fusion(given, *numbers)


def test_a_kernels_number_must_fit_its_parameter(compiling_device: tenon.Device) -> None:
    source = "TN_KERNEL(1) void put(TN_GLOBAL tn_f32* y, tn_i32 i, tn_f32 f) { y[0] = i + f; }"
    function = tenon.Program(source).function("put", [tenon.Tensor, "int32", "float32"])
    y = tenon.zeros(1)
    function(y, np.int8(0), 2**70, grid=1, block=1)
    for numbers in ((2**32 + 1, 0.0), (0, 1e39)):
        with pytest.raises(OverflowError, match="expected a number that fits"):
            function(y, *numbers, grid=1, block=1)
    assert y.tolist() == [2**70]


def test_an_array_of_rank_0_is_a_number_where_a_tensors_dtype_prevails(
    device: tenon.Device,
) -> None:
    x: Any = tenon.tensor([44, 200], "uint8")
    large: Any = np.array(300)
    assert (x == large).tolist() == [False, False]
    assert (large > x).tolist() == [True, True]
    assert ops.clamp(x, np.array(0), np.array(256)).tolist() == [44, 200]
    assert tenon.fuse(operator.eq)(x, large).tolist() == [False, False]
    for wraps in (
        lambda: x + large,
        lambda: tenon.full(2, large, "uint8"),
        lambda: operator.setitem(x, 0, large),
        lambda: tenon.fuse(operator.add)(x, large),
    ):
        with pytest.raises(OverflowError, match="fits uint8, given 300"):
            wraps()
    x[0] = np.array(7)
    assert x.tolist() == [7, 200]
    assert (x * np.array(0.5)).dtype == ops.exp(np.array(1.0)).dtype == tenon.float64
    assert tenon.fuse(operator.mul)(x, np.array(0.5)).dtype == tenon.float64


@pytest.mark.parametrize(
    ("dtype", "scalar", "numbers"),
    [
        ("int32", "float32", [2.0**24, 2.5, 2.0**31, -(2.0**31), math.nan]),
        ("int64", "float32", [2.0**53, 2.0**63, -(2.0**63), 2.0**63 - 2.0**39, math.inf]),
        ("int64", "float64", [2.0**53, 2.0**63, -(2.0**63), 3.0, 1e300]),
        ("float32", "int64", [2**24 + 1, -(2**24) - 1, 2**24, 2**63 - 1]),
        ("float16", "int32", [2049, 2048, 70000, -70000]),
        ("float16", "float32", [1e6, -1e6, 2048.0, math.inf, math.nan]),
        ("float32", "float64", [1e300, 2.0**70]),
    ],
)
def test_a_fusions_scalar_compares_exactly(dtype: str, scalar: str, numbers: list[Any]) -> None:
    comparisons = (operator.eq, operator.ne, operator.lt, operator.ge)
    fusion = tenon.Fusion()
    x, y = fusion.input(dtype, [None]), fusion.scalar(scalar)
    fusion.output(*[compare(*pair) for compare in comparisons for pair in ((x, y), (y, x))])
    given = tenon.tensor(VALUES[dtype], dtype)
    for n in numbers:
        assert [it.tolist() for it in fusion(given, n)] == [
            [compare(*(it, n)[::order]) for it in VALUES[dtype]]
            for compare in comparisons
            for order in (1, -1)
        ], n


def test_integers_compare_exactly_with_a_float_that_float32_rounds() -> None:
    values = [0, 1, 2**23, 2**24 - 1, 2**24, 2**24 + 1]
    x = tenon.tensor(values)
    for n in (0.1, 1e-60, 1 + 1e-12, 1 - 1e-12, 2**23 + 0.25, 2**24 - 0.25, 2.0**24 - 1):
        for compare in (operator.eq, operator.lt, operator.le):
            assert compare(x, n).tolist() == [compare(it, n) for it in values], n


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_float_gives_the_same_in_pythons_operators_at_every_call(dtype: str) -> None:
    x = tenon.tensor([0.1, 3.0], dtype)
    pairs: list[Any] = [(x, 0.1), (0.1, x), (x, 3.0), (x[0], 0.1), (x, 1e-30)]
    for symbol, op in ((operator.sub, ops.sub), (operator.truediv, ops.div), (operator.le, ops.le)):
        for pair in pairs * 2:
            given, expected = symbol(*pair), op(*pair)
            assert (given.dtype, given.tolist()) == (expected.dtype, expected.tolist())
