import copy
import pickle
import random
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenon

NUMPY_DTYPES = [
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "uint64",
    "complex64",
]  # fmt: skip


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (2, 3)])
def test_an_array_comes_back_as_it_went(device: tenon.Device, shape: tuple[int, ...]) -> None:
    for name in NUMPY_DTYPES:
        array = np.arange(np.prod(shape)).reshape(shape).astype(name)
        x = tenon.tensor(array)
        assert (x.device, x.dtype.name, x.shape, x.nbytes) == (device, name, shape, array.nbytes)
        assert_array_equal(x.numpy(), array, strict=True)


def test_a_tensor_and_its_numpy_are_copies(device: tenon.Device) -> None:
    array = np.ones(3, np.float32)
    x = tenon.tensor(array)
    array[0] = 5
    x.numpy()[1] = 6
    assert x.tolist() == [1, 1, 1]


def test_arrays_of_any_layout_are_read() -> None:
    array = np.arange(12, dtype=">i4").reshape(3, 4)[::-1, ::2]
    assert tenon.tensor(array).tolist() == array.tolist()
    unaligned = np.frombuffer(b"\0" + np.float32(2).tobytes(), np.float32, offset=1)
    assert tenon.tensor(unaligned).tolist() == [2]


def test_pythons_values_have_pytorchs_dtypes() -> None:
    values: list[Any] = [True, 1, 1.5, [], np.float64(1)]
    made = [tenon.tensor(value) for value in values]
    assert [x.dtype.name for x in made] == ["bool", "int64", "float32", "float32", "float64"]
    assert tenon.tensor(0.1, tenon.float64).item() == 0.1
    assert tenon.tensor([1.00390625 + 2**-30], tenon.bfloat16).tolist() == [1.0078125]


@pytest.mark.parametrize(
    ("data", "dtype", "error"),
    [("abc", None, TypeError), ([2**70], None, OverflowError), ([[1], []], None, ValueError),
     ([300], "int8", OverflowError), ([1], "float33", tenon.InvalidArgumentError)],
)  # fmt: skip
def test_what_is_no_tensor_is_refused(data: Any, dtype: Any, error: type[Exception]) -> None:
    with pytest.raises(error):
        tenon.tensor(data, dtype)


def test_creation(device: tenon.Device) -> None:
    assert tenon.zeros((2, 1)).tolist() == [[0], [0]]
    assert tenon.zeros(3, "float8_e4m3fn").nbytes == 3
    assert tenon.ones(2, tenon.bfloat16).tolist() == [1, 1]
    assert tenon.full(1, 2**60 + 1).tolist() == [2**60 + 1]
    assert tenon.full((), 0.1, tenon.float64).item() == 0.1
    assert tenon.arange(7, 0, -3).tolist() == [7, 4, 1]
    assert tenon.arange(0, 1, 0.25).tolist() == [0, 0.25, 0.5, 0.75]
    assert tenon.arange(-2).shape == (0,)


@pytest.mark.parametrize(
    ("shape", "error"),
    [(-1, ValueError), ((1,) * 17, ValueError), ((2**40, 2**40), ValueError), (2**55, MemoryError),
     (2**64, OverflowError), (range(2**40), ValueError), (1.5, TypeError), ("ab", TypeError)],
)  # fmt: skip
def test_an_impossible_shape_is_refused(shape: Any, error: type[Exception]) -> None:
    with pytest.raises(error):
        tenon.empty(shape)


def random_key(rng: random.Random, shape: tuple[int, ...]) -> tuple[Any, ...]:
    def bound() -> int | None:
        return rng.choice([None, rng.randint(-7, 7), 2**70, -(2**70)])

    parts: list[Any] = [
        rng.randrange(-size, size)
        if size and rng.random() < 0.3
        else slice(bound(), bound(), rng.choice([None, 1, 2, -1, -3, 2**70, -(2**70)]))
        for size in shape
    ]
    start = rng.randint(0, len(parts))
    parts[start : rng.randint(start, len(parts))] = [...]
    parts.insert(rng.randint(0, len(parts)), None)
    return tuple(parts)


def test_indexing_reads_and_writes_what_numpys_does() -> None:
    rng = random.Random(1)
    for _ in range(500):
        shape = tuple(rng.randint(0, 5) for _ in range(rng.randint(0, 3)))
        array = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
        x, key = tenon.tensor(array), random_key(rng, shape)
        assert_array_equal(x[key].numpy(), array[key], strict=True)
        x[key] = -x[key] - 1
        array[key] = -array[key] - 1
        assert_array_equal(x.numpy(), array)


@pytest.mark.parametrize(
    ("key", "error"),
    [(2, IndexError), (-3, IndexError), (2**70, IndexError), ((0, 0, 0), IndexError),
     ((..., ...), IndexError), (slice(0, 1, 0), ValueError), (True, TypeError), ([0], TypeError),
     (0.5, TypeError)],
)  # fmt: skip
def test_a_bad_index_is_refused(key: Any, error: type[Exception]) -> None:
    with pytest.raises(error):
        tenon.zeros((2, 3))[key]


def test_a_tensor_of_indices_names_rows(device: tenon.Device) -> None:
    table = tenon.arange(6).reshape(3, 2)
    assert table[tenon.tensor([[2], [0]])].tolist() == [[[4, 5]], [[0, 1]]]
    table[tenon.tensor([0, 2])] = -1
    table[tenon.tensor([1])] = tenon.tensor([[8, 9]])
    assert table.tolist() == [[-1, -1], [8, 9], [-1, -1]]


def test_a_kernels_fault_is_raised_when_its_result_is_read(device: tenon.Device) -> None:
    table = tenon.zeros((3, 2))
    with pytest.raises(tenon.KernelFaultError, match="out of range"):
        table[tenon.tensor([3])].tolist()
    assert table[0].tolist() == [0, 0]


def test_views_share_memory_and_keep_it_alive(device: tenon.Device) -> None:
    used = device.memory_stats()["used_bytes"]
    x = tenon.arange(6).reshape(2, -1)
    view = x.T.unsqueeze(0).expand(2, 3, 2).permute((1, 0, 2)).flip(0)[:, :1].squeeze(1)
    x[0, 0] = 9
    del x
    assert view.tolist() == [[2, 5], [1, 4], [9, 3]]
    assert [row.tolist() for row in view] == view.tolist()
    del view
    assert device.memory_stats()["used_bytes"] == used


def test_reshape_copies_only_when_it_must() -> None:
    x = tenon.arange(6).reshape(2, 3)
    assert x.reshape(3, 2).address == x.address
    assert x.T.reshape(6).tolist() == [0, 3, 1, 4, 2, 5]
    with pytest.raises(tenon.InvalidArgumentError, match="6 elements"):
        x.T.reshape(5)


def test_assignment_broadcasts_and_casts_from_any_device(device: tenon.Device) -> None:
    x = tenon.zeros((2, 3))
    x[...] = np.array([1, 2, 3])
    x[1, ::2] = tenon.tensor([7, 8], device="sim:1")
    x[0, 1:] = x[0, :2]
    assert x.tolist() == [[1, 1, 2], [7, 2, 8]]


def test_a_tensor_moves_between_any_two_devices(device: tenon.Device) -> None:
    x = (tenon.arange(6.0).reshape(2, 3) * 2).T
    assert x.to(device) is x and x.astype("f32") is x and x.to(tenon.int8).dtype == tenon.int8
    for other in ("host:0", "sim:1", "minimal:0"):
        moved = x.to(other, tenon.int16)
        assert (moved.device.id, moved.dtype) == (other, tenon.int16)
        assert moved.to(device).tolist() == [[0, 6], [2, 8], [4, 10]]
    assert x.copy().address != x.address and x.contiguous().is_contiguous


def test_one_element_is_a_number() -> None:
    x = tenon.tensor([[2.5]], tenon.bfloat16)
    assert (x.item(), float(x), int(x), bool(x), f"{x:.2f}") == (2.5, 2.5, 2, True, "2.50")
    with pytest.raises(tenon.InvalidArgumentError, match="one element"):
        bool(tenon.zeros(2))
    with pytest.raises(TypeError, match="astype"):
        x.numpy()


def test_only_a_small_tensor_prints_its_elements() -> None:
    assert repr(tenon.arange(2)) == "tenon.tensor([0, 1], dtype=tenon.int64, device='host:0')"
    assert repr(tenon.empty(10**4)).startswith("<tenon.Tensor shape=(10000,), dtype=tenon.float32")


def test_values_survive_pickling_and_copying(device: tenon.Device) -> None:
    values = (device, tenon.bfloat16, tenon.tensor([[1.5, 2]], tenon.bfloat16).T)
    for same in (pickle.loads(pickle.dumps(values)), copy.deepcopy(values)):
        assert same[:2] == values[:2]
        assert (same[2].device, same[2].dtype) == values[:2]
        assert same[2].tolist() == [[1.5], [2]]


def test_dtypes_have_the_names_of_other_libraries() -> None:
    spellings: list[Any] = ["float32", "f32", np.float32, np.dtype("f4"), "torch.float32"]
    assert {tenon.DType(spelling) for spelling in spellings} == {tenon.float32}
