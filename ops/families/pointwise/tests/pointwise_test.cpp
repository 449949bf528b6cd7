#include <algorithm>
#include <map>

#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Pointwise);

// Every operator meets f32, or an integer if it takes no floats. Some have other code for other
// dtypes, and meet these too.
Dtypes slice_for(const PointwiseOperator& op) {
  static const std::map<std::string, Dtypes> others = {
      {"neg", {kI32}},        {"abs", {kI64}},        {"exp", {kF64}},
      {"sqrt", {kI16}},       {"gelu_tanh", {kBf16}}, {"bitwise_not", {kBool}},
      {"add", {kBool, kF16}}, {"mul", {kI16}},        {"floor_divide", {kI32, kI64}},
      {"remainder", {kI64}},  {"pow", {kI8}},         {"lt", {kU8}}};
  Dtypes slice = others.contains(op.name) ? others.at(op.name) : Dtypes();
  slice.push_back(floating(op.dtypes.back()) ? kF32 : kI32);
  return slice;
}

// Dense tensors in which each value of one list meets each of the other.
std::pair<Tensor, Tensor> crossed(Dtype left, const Numbers& a, Dtype right, const Numbers& b) {
  Numbers slow;
  for (const Number value : a) slow.insert(slow.end(), b.size(), value);
  const Ints shape = {std::ssize(slow)};
  return {Tensor::of(left, shape, slow), Tensor::of(right, shape, b)};
}

TEST_P(Pointwise, UnaryOperatorsAreRightOnEveryDtype) {
  for (const PointwiseOperator& op : pointwise_operators()) {
    if (op.inputs != 1) continue;
    for (const Dtype dtype : dtypes(op.dtypes, slice_for(op))) {
      const Numbers edges = edge_values(dtype);
      // Twice over, so that each edge falls in the body of a vector loop.
      check(op.name, {Out{}, Tensor::of(dtype, {2 * std::ssize(edges) + 1}, edges)});
      check(op.name, {Out{}, random(dtype, {1001})});
      if (!floating(dtype)) continue;
      // One huge value can send a whole vector down a slower path, so these come apart.
      for (const Number reach : {0.01, 1.0, 12.0, 110.0, 30000.0}) {
        check(op.name, {Out{}, Tensor::of(dtype, {1001}, between(-reach, reach, 1001))});
      }
    }
  }
}

TEST_P(Pointwise, BinaryOperatorsAreRightOnEveryDtype) {
  for (const PointwiseOperator& op : pointwise_operators()) {
    if (op.inputs != 2) continue;
    for (const Dtype dtype : dtypes(op.dtypes, slice_for(op))) {
      const auto [a, b] = crossed(dtype, edge_values(dtype), dtype, edge_values(dtype));
      check(op.name, {Out{}, a, b});
      check(op.name, {Out{}, random(dtype, {1001}), random(dtype, {1001})});
      check(op.name, {Out{}, random(dtype, {257}), small(dtype, {257})});
    }
  }
}

// Kernels are tempted to treat some scalars specially: a power of 0.5, or a divisor's reciprocal.
TEST_P(Pointwise, AHostScalarMayBeOnEitherSide) {
  for (const PointwiseOperator& op : pointwise_operators()) {
    const std::string name = op.name;
    if (op.inputs != 2 || (!full_grid() && name != "pow")) continue;
    for (const Dtype dtype : dtypes({kI32, kF32}, {kF32})) {
      if (std::ranges::count(op.dtypes, dtype) == 0) continue;
      const Numbers edges = edge_values(dtype);
      const Tensor tensor = Tensor::of(dtype, {std::ssize(edges)}, edges);
      for (const Number value : edges) {
        check(name, {Out{}, tensor, host_scalar(dtype, value)});
        check(name, {Out{}, host_scalar(dtype, value), tensor});
      }
    }
  }
}

TEST_P(Pointwise, WhereChoosesWithoutComputing) {
  for (const Dtype dtype : dtypes(kAllDtypes, {kF32})) {
    const auto [a, b] = crossed(dtype, edge_values(dtype), dtype, edge_values(dtype));
    check("where", {Out{}, random(kBool, a.shape), a, b});
  }
  check("where", {Out{}, random(kBool, {5, 1}), random(kF16, {33}), host_scalar(kF32, -kInf)});
  if (!full_grid()) return;
  check("where", {Out{}, random(kBool, {33}), random(kI32, {2, 33}), random(kF16, {2, 1})});
  check("where", {Out{}, random(kBool, {33}), host_scalar(kI64, 7), host_scalar(kF32, 0.5)});
  for (const Number condition : {0, 1}) {
    check("where", {Out{}, host_scalar(kBool, condition), random(kU8, {33}), random(kI8, {33})});
  }
}

TEST_P(Pointwise, ClampRaisesAndThenLowers) {
  for (const Dtype dtype : dtypes(kNumberDtypes, {kF32})) {
    const auto [x, bound] = crossed(dtype, edge_values(dtype), dtype, edge_values(dtype));
    check("clamp", {Out{}, x, bound, small(dtype, x.shape)});
    check("clamp", {Out{}, x, small(dtype, x.shape), bound});
    check("clamp", {Out{}, x, {}, bound});
    if (full_grid()) check("clamp", {Out{}, x, bound});
  }
  check("clamp", {Out{}, small(kI32, {65}), host_scalar(kF32, -1.5), host_scalar(kI64, 2)});
}

TEST_P(Pointwise, MixedDtypesPromote) {
  using Pairs = std::vector<std::pair<Dtype, Dtype>>;
  Pairs all;
  for (const Dtype left : kAllDtypes) {
    for (const Dtype right : kAllDtypes) all.emplace_back(left, right);
  }
  for (const auto& [left, right] : pick(all, Pairs{{kU8, kI8}, {kF16, kBf16}, {kI32, kF16}})) {
    if (!computes(left) || !computes(right)) continue;
    const auto [a, b] = crossed(left, edge_values(left), right, edge_values(right));
    check("add", {Out{}, a, b});
    if (left < right && full_grid()) check("le", {Out{}, a, b});
  }
}

TEST_P(Pointwise, ARankZeroOperandNeverWidensItsOwnKind) {
  for (const Layout layout : pick<Layout>({kHostScalar, kDense}, {kHostScalar})) {
    for (const Dtype dtype : dtypes({kBool, kU8, kI32, kBf16, kF32}, {kU8})) {
      for (const Dtype scalar : dtypes({kBool, kI64, kF16, kF64}, {kI64})) {
        check("mul", {Out{}, random(dtype, {67}), Tensor::of(scalar, {}, {300.7}, layout)});
      }
    }
  }
  // The result is f32, so the divisor does not pass through u8.
  check("div", {Out{}, random(kU8, {67}), host_scalar(kI64, 300)});
}

TEST_P(Pointwise, AScalarKeepsItsPrecisionBesideHalvesButInPredicates) {
  for (const Dtype dtype : dtypes({kF16, kBf16}, {kF16})) {
    for (const Number value : {0.1, 1e5, 1e-9}) {
      const Tensor x = Tensor::of(dtype, {300}, {0.1, 1e-3, 3, 777, kInf, 0, 60000});
      check("mul", {Out{}, x, host_scalar(kF32, value)});
      check("eq", {Out{}, x, host_scalar(kF32, value)});
    }
  }
}

TEST_P(Pointwise, OperandsMayHaveRankZero) {
  check("sub", {Out{}, random(kF32, {}), random(kF32, {})});
  check("sub", {Out{}, host_scalar(kF32, 1.5), host_scalar(kF32, 4)});
  check("sub", {Out{}, random(kF16, {}), host_scalar(kF64, 0.1)});
  if (!full_grid()) return;
  check("exp", {Out{}, host_scalar(kI32, 2)});
  check("add", {Out{}, random(kI16, {}), host_scalar(kI64, 1e12)});
  check("sub", {Out{}, random(kF32, {1, 1, 1}), random(kF32, {})});
}

TEST_P(Pointwise, OperandsBroadcast) {
  const std::vector<std::pair<Ints, Ints>> shapes = {
      {{33, 1}, {65}},        {{7, 768}, {768}},         {{7, 64}, {7, 1}}, {{1}, {130}},
      {{4, 1, 9}, {1, 5, 1}}, {{2, 3, 4, 8}, {3, 1, 8}}, {{3001, 3}, {3}},  {{1, 1}, {1, 17, 1}}};
  for (const Dtype dtype : dtypes({kI8, kBf16, kF32, kF64}, {kF32})) {
    for (const auto& [a, b] : shapes) {
      check("sub", {Out{}, random(dtype, a), random(dtype, b)});
      if (full_grid()) check("sub", {Out{}, random(dtype, b), random(dtype, a)});
    }
  }
}

TEST_P(Pointwise, EachOperandMayHaveAnyLayout) {
  for (const Dtype dtype : dtypes({kU8, kF16, kF32, kI64}, {kF32})) {
    for (const Ints& shape : pick<Ints>({{3, 5, 19}, {4, 64}}, {{3, 5, 19}})) {
      for (const Layout layout : kInputLayouts) {
        check("sub", {Out{}, random(dtype, shape, layout), random(dtype, shape)});
        if (full_grid()) check("sub", {Out{}, random(dtype, shape), random(dtype, shape, layout)});
      }
      for (const Layout layout : kOutputLayouts) {
        check("sub", {Out{layout}, random(dtype, shape, layout), random(dtype, shape, layout)});
        if (full_grid()) check("lt", {Out{layout}, random(dtype, shape), random(dtype, shape)});
      }
    }
  }
}

TEST_P(Pointwise, RankSixteenWorksWhereNoAxesMerge) {
  Ints shape(TENON_MAX_RANK, 2);
  shape[5] = 1;
  Ints sparse = shape;
  for (size_t axis = 0; axis < sparse.size(); axis += 2) sparse[axis] = 1;
  check("sub", {Out{}, random(kF32, shape, kColumnMajor), random(kF32, sparse, kReversed)});
}

TEST_P(Pointwise, EveryLengthIsRightToItsLastElement) {
  Ints sizes = kLaneSizes;
  sizes.insert(sizes.end(), {255, 256, 257, 4095, 50257});
  for (const Dtype dtype : dtypes({kU8, kBf16, kF32, kF64}, {kF32})) {
    for (const int64_t n : sizes) {
      for (const Layout layout : {kDense, kShifted}) {
        check("sub", {Out{layout}, random(dtype, {n}), random(dtype, {n}, layout)});
      }
      check("tanh", {Out{}, random(dtype, {n})});
    }
  }
}

TEST_P(Pointwise, WorkSplitAmongThreadsOrBlocksCoversEverything) {
  check("sub", {Out{}, random(kF32, {600011}), random(kF32, {600011})});
  check("sub", {Out{kRagged}, random(kF32, {401, 769}, kTransposed), random(kF32, {769})});
}

TEST_P(Pointwise, TheOutputMayBeAnInput) {
  for (const Dtype dtype : dtypes({kI8, kF16, kF32}, {kF32})) {
    for (const Layout layout : {kDense, kTransposed, kGapped, kUnaligned}) {
      const Tensor x = random(dtype, {9, 67}, layout);
      check("sub", {x, x, random(dtype, x.shape)});
      check("sub", {x, random(dtype, x.shape), x});
      if (full_grid()) check("mul", {x, x, x});
    }
  }
  // A kernel that mends special values in a second pass must not look for them in its output.
  for (const char* op : {"exp", "log", "sin", "tanh", "gelu", "silu"}) {
    const Tensor x = Tensor::of(kF32, {131}, edge_values(kF32));
    check(op, {x, x});
  }
}

TEST_P(Pointwise, AnOverlappingOutputActsAsIfInputsWereReadFirst) {
  const Tensor line = random(kF32, {5000});
  check("sub", {line.slice(0, 1, 4998), line.slice(0, 0, 4998), line.slice(0, 2, 4998)});
  check("sub", {line.slice(0, 0, 2500, 2), line.slice(0, 1, 2500, 2), line.slice(0, 0, 2500)});
  const Tensor square = random(kF32, {67, 67});
  check("sub", {square, square, square.swap_axes(0, 1)});
  check("sub", {square, square, square.slice(0, 0, 1)});
}

TEST_P(Pointwise, AnIntegerDividedByZeroIsAFaultAndGivesZero) {
  for (const char* op : {"floor_divide", "remainder", "fmod"}) {
    for (const Dtype dtype : dtypes({kU8, kI8, kI16, kI32, kI64}, {kI32, kI64})) {
      // The last is good: no fault is left over.
      for (const Number divisor : {0, -1}) {
        const Tensor a = Tensor::of(dtype, {40}, {7, lowest(dtype)});
        check(op, {Out{}, a, host_scalar(dtype, divisor)});
        const Tensor b = Tensor::of(dtype, {40}, {2, divisor, 3});
        check(op, {b, a, b});
      }
    }
  }
  Numbers divisors(70000, 3);
  divisors[69001] = 0;
  check("remainder", {Out{}, random(kI32, {70000}), Tensor::of(kI32, {70000}, divisors)});
}

}  // namespace
}  // namespace tenon::optest
