// Tensors with no elements, and tensors that 32 bits cannot index.

#include "fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Empty);

TEST_P(Empty, AnEmptyOutputLeavesMemoryAlone) {
  for (const Ints& shape : {Ints{0}, {3, 0, 2}}) {
    const Tensor none = Tensor::blank(kF32, shape);
    const Tensor one = host_scalar(kF32, 1);
    check("copy", {Tensor::blank(kF16, shape), none});
    check("fill", {none, one});
    check("where", {Out{}, Tensor::blank(kBool, shape), none, one});
    check("clamp", {Out{}, none, one});
    for (const PointwiseOperator& op : pointwise_operators()) {
      const Tensor in = Tensor::blank(kI32, shape);
      check(op.name, op.inputs == 1 ? Args{Out{}, in} : Args{Out{}, in, random(kI32, {1})});
    }
    for (const char* op : {"cumsum", "softmax", "log_softmax"}) check(op, {Out{}, none, -1});
    check("layer_norm", {Out{}, none, {}, {}, 1e-5});
    check("rms_norm", {Out{}, none, {}, 1e-5});
  }
  const Tensor no_rows = Tensor::blank(kF32, {0, 5});
  for (const char* op : {"sum", "mean", "max", "min"}) check(op, {Out{}, no_rows, Ints{1}, 0});
  check("argmax", {Out{}, no_rows, 1, 0});
  check("arange", {Tensor::blank(kI32, {0}), host_scalar(kI64, 0), host_scalar(kI64, 1)});
  check("matmul", {Out{}, no_rows, random(kF32, {5, 3})});
  check("matmul", {Out{}, random(kF32, {3, 5}), no_rows.swap_axes(0, 1)});
  check("matmul", {Out{}, Tensor::blank(kF32, {0, 3, 5}), random(kF32, {5, 3})});
  const Tensor keys = random(kF32, {1, 2, 3, 4});
  check("attention", {Out{}, Tensor::blank(kF32, {1, 2, 0, 4}), keys, keys, {}, {}, 1});
  check("gather_rows", {no_rows, random(kF32, {3, 5}), Tensor::blank(kI64, {0})});
  check("scatter_rows", {random(kF32, {3, 5}), no_rows, Tensor::blank(kI64, {0})});
}

TEST_P(Empty, ASumOverNothingIsZeroAndAMeanIsNan) {
  for (const Dtype dtype : dtypes({kI32, kF16, kF32}, {kF32})) {
    for (const char* op : {"sum", "mean"}) {
      if (!floating(dtype) && op == std::string("mean")) continue;
      check(op, {Out{}, Tensor::blank(dtype, {0}), Ints{0}, 0});
      check(op, {Out{kGapped}, Tensor::blank(dtype, {3, 0, 2}), Ints{1}, 1});
      check(op, {Out{}, Tensor::blank(dtype, {3, 0, 2}), Ints{0, 1}, 0});
    }
  }
}

TEST_P(Empty, AProductOverNothingIsTheBiasOrZero) {
  for (const Dtype dtype : dtypes({kI32, kBf16, kF32}, {kF32})) {
    for (const int64_t m : {1, 33}) {
      const Tensor a = Tensor::blank(dtype, {2, m, 0});
      const Tensor b = Tensor::blank(dtype, {0, 17});
      check("matmul", {Out{}, a, b});
      check("matmul", {Out{kRagged}, a, b, random(dtype, {17})});
    }
  }
}

TEST_P(Empty, AttentionOverNoKeysGivesZeros) {
  const Tensor keys = Tensor::blank(kF32, {1, 2, 0, 16});
  check("attention", {Out{}, random(kF32, {1, 2, 3, 16}), keys, keys, {}, {}, 0});
}

TEST_P(Empty, GatheringFromAnEmptyTableIsAFault) {
  const Tensor index = Tensor::of(kI64, {1}, {0});
  check("gather_rows", {noise(kF32, {1, 3}), Tensor::blank(kF32, {0, 3}), index});
}

TENON_DEVICE_SUITE(Huge);

constexpr int64_t kLimit = int64_t{1} << 31;

// Whether the device can hold an allocation a little over `bytes`, with memory to spare.
bool has_room(const Rig& rig, uint64_t bytes) {
  const tenon_device_info& info = rig.info();
  return (info.max_allocation_bytes == 0 || info.max_allocation_bytes > bytes + (1 << 20)) &&
         (info.memory_bytes == 0 || info.memory_bytes > 2 * bytes);
}

// Calls an operator on a view that has no image, with the `rest` of its arguments.
void call_on(const Rig& rig, const char* op, const tenon_tensor& out, const tenon_tensor& in,
             std::vector<tenon_arg> rest = {}) {
  rest.insert(rest.begin(), {{TENON_ARG_TENSOR, 0, {&out}}, {TENON_ARG_TENSOR, 0, {&in}}});
  require(tenon_op_call_autocast(find_operator(op), rig.stream(), rest.data(),
                                 static_cast<uint32_t>(rest.size())));
}

TEST_P(Huge, BytesMayBeMoreThan2To31Apart) {
  if (!has_room(rig(), kLimit)) GTEST_SKIP() << "The device has too little memory.";
  // With three rows the stride fits in 32 bits, and its multiple does not.
  for (const int64_t rows : {2, 3}) {
    const Ints shape = {rows, 33};
    const Tensor far = random(kU8, shape, kFar);
    const Tensor near = random(kU8, shape);
    const Tensor indices = Tensor::of(kI64, {2}, {rows - 1.0L, 0});
    check("copy", {Tensor::blank(kU8, shape), far});
    check("sub", {far, far, near});
    check("sum", {Out{}, far, Ints{0}, 0});
    check("gather_rows", {Tensor::blank(kU8, {2, 33}), far, indices});
    check("scatter_rows", {far, random(kU8, {2, 33}), indices});
    if (!full_grid()) continue;
    check("copy", {far, near.slice(0, rows - 1, rows, -1)});
    check("argmax", {Out{}, far, 1, 0});
    check("cumsum", {far, near, 0, kU8});
    check("matmul", {Out{}, far.swap_axes(0, 1), far});
  }
  require(tenon_memory_trim(rig().device()));
}

TEST_P(Huge, HalvesMayBeMoreThan2To31Apart) {
  if (!has_room(rig(), 2 * kLimit)) GTEST_SKIP() << "The device has too little memory.";
  {
    const Tensor far = random(kF16, {3, 16}, kFar);
    const Tensor keys = far.broadcast_to({1, 1, 3, 16});
    check("softmax", {Out{}, far, 0});
    check("matmul", {Out{}, far, random(kF16, {16, 8})});
    check("attention", {Out{}, random(kF16, {1, 1, 2, 16}), keys, keys, {}, {}, 0});
    if (full_grid()) {
      check("layer_norm", {far, random(kF16, {3, 16}), {}, {}, 1e-5});
      check("uniform", {far, Tensor::of(kI64, {2}, {1, 0}), 0.0, 1.0});
    }
  }
  require(tenon_memory_trim(rig().device()));
}

// The reference would need tens of gigabytes, so the results are worked out here.
TEST_P(Huge, MoreThan2To31ElementsAreRightToTheLast) {
  if (!has_room(rig(), kLimit)) GTEST_SKIP() << "The device has too little memory.";
  constexpr int64_t kColumns = 65537;
  constexpr int64_t kRows = kLimit / kColumns + 1;
  constexpr int64_t kCount = kRows * kColumns;
  std::shared_ptr<void> memory = rig().allocate(kCount);
  const tenon_tensor matrix = {memory.get(),      rig().device(), kU8, 2,
                               {kRows, kColumns}, {kColumns, 1}};
  const tenon_tensor line = {memory.get(), rig().device(), kU8, 1, {kCount}, {1}};

  // Each row is the same, and its one maximum is its last element.
  Numbers values = whole(1, 200, kColumns);
  values.back() = 201;
  const Tensor row = Tensor::of(kU8, {kColumns}, values);
  rig().upload(row);
  call_on(rig(), "copy", matrix, rig().view(row));
  const Tensor three = host_scalar(kU8, 3);
  const tenon_tensor addend = rig().view(three);
  call_on(rig(), "add", line, line, {{TENON_ARG_TENSOR, 0, {&addend}}});

  // The last row holds element 2^31.
  auto* last_row = static_cast<uint8_t*>(memory.get()) + kCount - kColumns;
  Bytes last(kColumns);
  require(tenon_copy(rig().stream(), nullptr, last.data(), rig().device(), last_row, kColumns));
  require(tenon_stream_synchronize(rig().stream()));
  Number total = 0;
  for (int64_t i = 0; i < kColumns; ++i) {
    ASSERT_EQ(last[i], values[i] + 3) << "column " << i;
    total += kRows * (values[i] + 3);
  }

  require(tenon_fill(rig().stream(), last_row + kColumns - 1, 205, 1));
  const auto reduce = [&](const char* op, const tenon_arg& axis) {
    const Tensor result = Tensor::blank(kI64, {});
    rig().upload(result);
    call_on(rig(), op, rig().view(result), line, {axis, {TENON_ARG_INT}});
    result.memory->image = rig().download(result);
    return result.values()[0];
  };
  const int64_t axis = 0;
  EXPECT_EQ(reduce("sum", {TENON_ARG_INTS, 1, {.integers = &axis}}), total + 1);
  EXPECT_EQ(reduce("argmax", {TENON_ARG_INT}), kCount - 1);
  memory.reset();
  require(tenon_memory_trim(rig().device()));
}

}  // namespace
}  // namespace tenon::optest
