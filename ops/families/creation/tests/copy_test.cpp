// copy, fill and arange.
#include <cmath>

#include "ops/tests/fixture.hpp"

namespace tenon::optest {
namespace {

TENON_DEVICE_SUITE(Copy);

constexpr Dtype kThreeBytes = TENON_DTYPE(TENON_CODE_UINT, 8, 3);

// Each 16-bit pattern once.
Tensor every_half(Dtype dtype) {
  Numbers patterns(65536);
  for (size_t i = 0; i < patterns.size(); ++i) patterns[i] = i;
  Tensor tensor = Tensor::of(kI16, {65536}, patterns);
  tensor.dtype = dtype;
  return tensor;
}

TEST_P(Copy, CastsBetweenEveryPairOfDtypes) {
  for (size_t i = 0; i < kAllDtypes.size(); ++i) {
    const Dtype from = kAllDtypes[i];
    if (!computes(from)) continue;
    Numbers values = edge_values(from);
    for (const Number value : ordinary(from, 100)) values.push_back(value * 100);
    const Ints shape = {std::ssize(values)};
    for (const Dtype to : dtypes(kAllDtypes, {kAllDtypes[(i + 3) % kAllDtypes.size()]})) {
      check("copy", {Tensor::blank(to, shape), Tensor::of(from, shape, values)});
    }
  }
}

TEST_P(Copy, FloatsSaturateInI64AndThenWrap) {
  const Numbers values = {kNan,    kInf,          -kInf,  0x1p63,  -0x1p63, 0x1p64,
                          -0x1p64, 0x1.fffffep62, 0x1p31, -0x1p31, 3e9,     -3e9,
                          255.9,   256,           -0.9,   -1.9,    40000.5, -129};
  for (const Dtype from : dtypes(kFloatDtypes, {kF32})) {
    for (const Dtype to : dtypes({kU8, kI8, kI16, kI32, kI64}, {kI8, kI64})) {
      check("copy", {Tensor::blank(to, {72}), Tensor::of(from, {72}, values)});
    }
  }
}

TEST_P(Copy, EveryHalfWidensExactly) {
  for (const Dtype from : dtypes({kF16, kBf16}, {kF16, kBf16})) {
    for (const Dtype to : dtypes(kFloatDtypes, {kF32})) {
      check("copy", {Tensor::blank(to, {65536}), every_half(from)});
    }
  }
}

// From f64, a value just beside a tie becomes the tie if it is first rounded to f32.
TEST_P(Copy, HalvesRoundOnceToNearestEvenAtEveryTie) {
  for (const Dtype to : dtypes({kF16, kBf16}, {kF16, kBf16})) {
    const Numbers halves = every_half(to).values();
    for (const Dtype from : dtypes({kF32, kF64}, {kF32, kF64})) {
      Numbers values;
      for (size_t i = 0; std::isfinite(halves[i]); ++i) {
        const Number gap =
            std::isinf(halves[i + 1]) ? halves[i] - halves[i - 1] : halves[i + 1] - halves[i];
        const Number tie = (halves[i] + gap / 2) * (i % 3 == 0 ? -1 : 1);
        const Number nudge = std::max(std::abs(tie) * epsilon(from), least_positive(from));
        values.insert(values.end(), {tie - nudge, tie, tie + nudge});
      }
      const Ints shape = {std::ssize(values)};
      check("copy", {Tensor::blank(to, shape), Tensor::of(from, shape, values)});
    }
  }
}

TEST_P(Copy, LargeIntegersRoundOnceToFloats) {
  for (const Dtype to : dtypes(kFloatDtypes, {kBf16, kF32})) {
    for (const Dtype from : dtypes({kI32, kI64}, {kI64})) {
      Numbers values;
      for (Number power = 2 / epsilon(to); power < highest(from); power *= 2) {
        for (const int halves : {1, 3}) {
          const Number tie = power * (1 + halves * epsilon(to) / 2);
          values.insert(values.end(), {tie - 1, tie, tie + 1, 1 - tie, -tie, -1 - tie});
        }
      }
      const Ints shape = {std::ssize(values)};
      check("copy", {Tensor::blank(to, shape), Tensor::of(from, shape, values)});
    }
  }
}

TEST_P(Copy, ANanStaysANanWhateverItsPayload) {
  Tensor in = Tensor::of(kI32, {64}, {0x7f800001, 0x7f80ffff, 0x7fffffff, -1, -0x7fffff});
  in.dtype = kF32;
  for (const Dtype to : dtypes(kFloatDtypes, {kF16, kBf16})) {
    check("copy", {Tensor::blank(to, {64}), in});
  }
}

TEST_P(Copy, EqualDtypesKeepTheirBits) {
  for (const Dtype dtype :
       pick<Dtype>({kBool, kU8, kI16, kF16, kBf16, kF32, kI64, kF64, kF8, kComplex128, kThreeBytes},
                   {kBool, kBf16, kF8, kComplex128})) {
    for (const Layout layout : {kDense, kGapped}) {
      check("copy", {Tensor::blank(dtype, {37, 41}), noise(dtype, {37, 41}, layout)});
    }
  }
}

TEST_P(Copy, PackedElementsAreCopied) {
  const Call call(rig(), "copy", {Tensor::blank(kU8, {3, 5}), noise(kU8, {3, 5})});
  call.load();
  tenon_tensor views[] = {rig().view(call.tensor(0)), rig().view(call.tensor(1))};
  for (tenon_tensor& view : views) {
    view.dtype = TENON_DTYPE(17, 4, 1);
    view.shape[1] = view.strides[0] = 10;
  }
  const tenon_arg args[] = {{TENON_ARG_TENSOR, 0, {&views[0]}}, {TENON_ARG_TENSOR, 0, {&views[1]}}};
  require(tenon_op_call_autocast(find_operator("copy"), rig().stream(), args, 2));
  report(call.verify());
}

TEST_P(Copy, AnyLayoutGoesToAnyOther) {
  for (const auto& [to, from] : pick<std::pair<Dtype, Dtype>>(
           {{kU8, kU8}, {kF16, kF16}, {kF32, kF32}, {kI64, kI64}, {kBf16, kF32}}, {{kF32, kF32}})) {
    for (const Layout out : kOutputLayouts) {
      for (const Layout in : pick(kInputLayouts, {out == kDense ? kTransposed : kDense})) {
        check("copy", {Tensor::blank(to, {3, 5, 19}, out), random(from, {3, 5, 19}, in)});
      }
    }
  }
}

TEST_P(Copy, TransposesAreRightAtTheEdgesOfTiles) {
  for (const Dtype dtype : dtypes({kU8, kBf16, kF32, kI64}, {kF32})) {
    for (const Ints& shape :
         {Ints{31, 33}, {64, 64}, {65, 129}, {2, 1025}, {3, 96, 72}, {300, 257}}) {
      check("copy", {Tensor::blank(dtype, shape), noise(dtype, shape, kTransposed)});
      check("copy", {Tensor::blank(dtype, shape, kTransposed), noise(dtype, shape)});
    }
  }
}

TEST_P(Copy, TheInputBroadcasts) {
  for (const Ints& shape : {Ints{}, {1}, {33}, {5, 1}, {4, 1, 33}}) {
    check("copy", {Tensor::blank(kF32, {4, 5, 33}), random(kF32, shape)});
  }
  check("copy", {Tensor::blank(kF32, {4, 33}), host_scalar(kF64, 0.1)});
}

TEST_P(Copy, OverlappingViewsActAsIfTheInputWereReadFirst) {
  const Tensor line = random(kF32, {5000});
  check("copy", {line.slice(0, 1, 4999), line.slice(0, 0, 4999)});
  check("copy", {line.slice(0, 0, 4999), line.slice(0, 1, 4999)});
  check("copy", {line, line.slice(0, 4999, 5000, -1)});
  check("copy", {line, line});
  const Tensor square = random(kF32, {67, 67});
  check("copy", {square, square.swap_axes(0, 1)});
}

TEST_P(Copy, FillCastsItsValue) {
  for (const Dtype to : dtypes(kAllDtypes, {kBool, kBf16})) {
    for (const Dtype from : dtypes({kBool, kI64, kF16, kF64}, {kF64})) {
      for (const Number value : edge_values(from)) {
        check("fill", {Tensor::blank(to, {35}), host_scalar(from, value)});
      }
    }
    if (!computes(kF64)) continue;
    for (const Number tie : {1 + 0x1p-8L, 1 + 0x1p-11L}) {
      check("fill", {Tensor::blank(to, {35}), host_scalar(kF64, tie + 0x1p-40L)});
    }
  }
}

TEST_P(Copy, FillWritesOnlyItsElements) {
  for (const Dtype dtype : dtypes({kU8, kF16, kF32, kI64}, {kF32})) {
    for (const Layout layout : kOutputLayouts) {
      // All bytes of a zero are equal, which invites a plain memset.
      for (const Number value : {0.0, 7.0}) {
        check("fill", {Tensor::blank(dtype, {5, 67}, layout), host_scalar(dtype, value)});
      }
    }
    for (const Ints& shape : {Ints{}, {1}, {50257}}) {
      check("fill", {Tensor::blank(dtype, shape), random(dtype, {})});
    }
  }
}

TEST_P(Copy, ArangeCountsInEveryDtypeAndLayout) {
  for (const Dtype dtype : dtypes(kNumberDtypes, {kI32, kF16})) {
    for (const Layout layout : {kDense, kGapped, kReversed, kShifted, kUnaligned}) {
      check("arange",
            {Tensor::blank(dtype, {4095}, layout), host_scalar(kI64, -70), host_scalar(kI64, 3)});
    }
    check("arange", {Tensor::blank(dtype, {1}), host_scalar(kI64, 5), host_scalar(kI64, 0)});
    check("arange", {Tensor::blank(dtype, {50257}), host_scalar(kI64, 9), host_scalar(kI64, -1)});
  }
}

TEST_P(Copy, ArangeRoundsEachElementOnce) {
  for (const Dtype dtype : dtypes(kFloatDtypes, {kF32})) {
    check("arange",
          {Tensor::blank(dtype, {4095}), host_scalar(kF64, -100.3), host_scalar(kF64, 0.1)});
  }
}

TEST_P(Copy, ArangeIsExactInI64AndReadsDeviceScalars) {
  for (const Number start : {0x1p53L + 1, highest(kI64) - 10}) {
    check("arange",
          {Tensor::blank(kI64, {65}), Tensor::of(kI64, {}, {start}), host_scalar(kI64, 1)});
  }
  if (full_grid()) {
    check("arange", {Tensor::blank(kI64, {65}), host_scalar(kI8, -3), Tensor::of(kI32, {}, {2e9})});
    check("arange", {Tensor::blank(kF32, {65}), random(kF16, {}), random(kF32, {})});
  }
}

}  // namespace
}  // namespace tenon::optest
