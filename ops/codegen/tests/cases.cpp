#include "ops/codegen/tests/cases.hpp"

#include "conformance/reference/attention_calls.hpp"
#include "ops/families/catalog.hpp"

#include <tenon/helpers/guard.hpp>

namespace tenon::optest {
namespace {

const tenon_device_info* current_device = nullptr;
const Visitor* current_visitor = nullptr;

// It plans in `run`, because the core would remember what `prepare` did for another device.
tenon_status run_pretending(void* self, void* /*state*/, const tenon_call* call) {
  if (current_visitor == nullptr) return tenon_fail(TENON_DECLINED, "not pretending");
  return guard(tenon_fail, [&] {
    const ops::portable::Target target(*current_device);
    tenon_call pretended = *call;
    pretended.device_info = current_device;
    ops::portable::Plan plan(pretended, target);
    try {
      reinterpret_cast<ops::portable::PlanFunction*>(self)(plan);
    } catch (const Error& error) {
      throw Error(TENON_FAILED,
                  std::string(tenon_status_name(error.status())) + ": " + error.what());
    }
    return (*current_visitor)(*call, plan);
  });
}

bool register_pretenders() {
  for (const auto& [op, plan] : ops::catalog::kPortable) {
    const tenon_kernel kernel = {TENON_SIZED(tenon_kernel),
                                 .op = op,
                                 .op_version = TENON_OPERATORS_VERSION,
                                 .priority = TENON_PRIORITY_VENDOR + 1000,
                                 .name = "pretender",
                                 .self = reinterpret_cast<void*>(plan),
                                 .run = run_pretending};
    require(tenon_kernel_register(&kernel));
  }
  return true;
}

Args attention(Samples& s, Dtype dtype, int64_t heads, int64_t queries, int64_t keys, int64_t d) {
  return {Out{},
          s.random(dtype, {1, heads, queries, d}),
          s.random(dtype, {1, 1, keys, d}),
          s.random(dtype, {1, 1, keys, d}),
          {},
          Tensor::of(kI64, {1}, {static_cast<Number>(keys - 3)}),
          1,
          {}};
}

Args product(Samples& s, Dtype dtype, int64_t m, int64_t k, int64_t n, Layout layout) {
  return {Out{}, s.random(dtype, {m, k}), s.random(dtype, {k, n}, layout), s.random(dtype, {n})};
}

Tensor indices(Samples& s, int64_t limit, int64_t count) {
  return Tensor::of(kI32, {count}, s.distinct(limit, count));
}

Tensor state() { return Tensor::of(kI64, {2}, {42, 7}); }

// With a mask that is added, and dropout.
Args in_training(Samples& s, Dtype dtype, int64_t heads, int64_t queries, int64_t keys, int64_t d) {
  Args args = attention(s, dtype, heads, queries, keys, d);
  args[4] = s.random(dtype, {queries, keys});
  args.insert(args.end(), {0, 0.25, state()});
  return args;
}

}  // namespace

const std::vector<Case>& cases() {
  // clang-format off
  static const std::vector<Case> all = {
      {"PacksAndATail", "add", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {(1 << 18) + 3}), host_scalar(kF64, 0.1)}; }},
      {"PacksWithABroadcastOperand", "where", [](Samples& s) -> Args {
         return {Out{}, s.random(kBool, {9, 1}), s.random(kF16, {9, 64}), s.random(kF32, {64})}; }},
      {"DtypesReadAtRunTime", "floor_divide", [](Samples& s) -> Args {
         return {Out{}, s.random(kI16, {5, 7}, kReversed), host_scalar(kI64, -3)}; }},
      {"MoreMath", "atan2", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {5, 67}), s.random(kF32, {67})}; }},
      {"AdamOverSeveralLaunches", "adam_step", [](Samples& s) -> Args {
         const auto many = [&](Dtype dtype, Number low) { std::vector<Tensor> list(21);
           for (int64_t i = 0; i < 21; ++i) list[i] = Tensor::of(dtype, {i * i * 11}, s.between(low, 2, 97), i == 5 ? kShifted : kDense);
           return list; };
         return {many(kF32, -2), many(kBf16, -2), many(kF32, -2), many(kF32, 0), std::vector(21, host_scalar(kF32, 3)),
                 host_scalar(kF64, 0.1), Tensor::of(kF32, {}, {0.9}), host_scalar(kF64, 0.999), host_scalar(kF64, 1e-8),
                 {}, 1, {}, 0, {}, Tensor::of(kF32, {}, {0})}; }},
      {"Unscaling", "list_unscale", [](Samples& s) -> Args {
         return {std::vector{s.random(kF32, {9}), Tensor::of(kF32, {5}, {1, kInf})}, Tensor::of(kF32, {}, {0}), Tensor::of(kF32, {}, {0.5})}; }},
      {"NormsOfAList", "list_norm", [](Samples& s) -> Args {
         return {Out{}, std::vector{s.random(kF16, {40000}), s.random(kF16, {5, 7}, kGapped), s.random(kF16, {3})}, 2.0}; }},
      {"Positions", "arange", [](Samples&) -> Args {
         return {Tensor::blank(kF32, {1000}), host_scalar(kF64, 0.5), host_scalar(kI32, 3)}; }},
      {"Transposing", "copy", [](Samples& s) -> Args {
         return {Tensor::blank(kF16, {2, 70, 131}), s.random(kF64, {2, 70, 131}, kTransposed)}; }},
      {"TransposingPacks", "copy", [](Samples& s) -> Args {
         return {Tensor::blank(kBf16, {136, 200}), s.random(kBf16, {136, 200}, kTransposed)}; }},
      {"TransposingShiftedPacks", "copy", [](Samples& s) -> Args {
         return {Tensor::blank(kBf16, {2, 71, 225}, kShifted), s.noise(kBf16, {2, 71, 225}, kTransposed)}; }},
      {"TransposingBytesIntoRaggedRows", "copy", [](Samples& s) -> Args {
         return {Tensor::blank(kU8, {80, 448}, kRagged), s.noise(kU8, {80, 448}, kTransposed)}; }},
      {"BatchesOfSingleElements", "mul", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {3, 7, 1031}, kRagged), s.random(kBf16, {1031})}; }},
      {"BatchesOfShortRows", "add", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {5, 1111, 12}, kPadded), s.random(kF16, {1111, 1})}; }},
      {"SquaresOfATransposedOperand", "where", [](Samples& s) -> Args {
         return {Out{}, s.random(kBool, {76, 1}), s.random(kF16, {2, 76, 132}), s.random(kF32, {2, 76, 132}, kTransposed)}; }},
      {"MeansOfPacksOfColumns", "mean", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {7, 143, 72}, kPadded), Ints{0, 1}, 0}; }},
      {"SumsOfAFewRows", "sum", [](Samples& s) -> Args {
         return {Out{}, s.random(kF16, {9, 3, 264}), Ints{1}, 0}; }},
      {"ArgmaxOfColumns", "argmax", [](Samples& s) -> Args {
         return {Out{}, s.small(kF32, {999, 36}), 0, 0}; }},
      {"GatheringShiftedPacks", "gather_rows", [](Samples& s) -> Args {
         return {Tensor::blank(kBf16, {1100, 127}, kRagged), s.noise(kBf16, {9, 127}, kShifted), Tensor::of(kI32, {1100}, s.whole(-1, 9, 1100))}; }},
      {"JoiningRows", "gather_rows", [](Samples& s) -> Args {
         return {Tensor::blank(kBf16, {300, 127}, kShifted), s.noise(kBf16, {9, 127}, kShifted), Tensor::of(kI32, {300}, s.whole(-1, 9, 300))}; }},
      {"ShiftedPacksOfARow", "argmax", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {70, 263}), 1, 0}; }},
      {"ShiftedPacksOfLongRows", "mean", [](Samples& s) -> Args {
         return {Out{}, s.random(kF16, {2, 40001}, kShifted), Ints{1}, 0}; }},
      {"RoundingPacksToHalves", "copy", [](Samples& s) -> Args {
         return {Tensor::blank(kBf16, {70000}), s.random(kF32, {70000})}; }},
      {"ScatteringShiftedPacks", "scatter_rows", [](Samples& s) -> Args {
         return {s.noise(kU8, {700, 2, 67}), s.noise(kU8, {150, 2, 67}, kShifted), Tensor::of(kI32, {150}, s.whole(0, 699, 100))}; }},
      {"ScatteringMostOfATable", "scatter_rows", [](Samples& s) -> Args {
         return {s.noise(kF32, {500, 35}), s.noise(kF32, {400, 35}), Tensor::of(kI64, {400}, s.whole(0, 500, 400))}; }},
      {"Normal", "normal", [](Samples&) -> Args {
         return {Tensor::blank(kF32, {3, 100}, kPadded), state(), 1.0, 2.0}; }},
      {"UniformInF64", "uniform", [](Samples&) -> Args {
         return {Tensor::blank(kF64, {301}), state(), -1.0, 2.0}; }},
      {"DroppingPacks", "dropout", [](Samples& s) -> Args {
         return {Out{}, Out{}, s.random(kBf16, {3, 100}), state(), 0.1}; }},
      {"NormalDrawsAboutEachMean", "sample", [](Samples& s) -> Args {
         return {Tensor::blank(kF32, {3, 37}), state(), s.random(kF32, {37}), host_scalar(kF64, 0.4), "normal"}; }},
      {"DrawsByRejection", "sample", [](Samples&) -> Args {
         return {Tensor::blank(kF32, {301}), state(), Tensor::of(kF32, {301}, {3, 90}), host_scalar(kF64, 0.4), "binomial"}; }},
      {"ALongMeanInTwoRounds", "mean", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {2, 20000}), Ints{1}, 0}; }},
      {"ALongArgmaxInTwoRounds", "argmax", [](Samples& s) -> Args {
         return {Out{}, s.small(kF32, {50257}), 0, 0}; }},
      {"ReducingColumns", "min", [](Samples& s) -> Args {
         return {Out{}, s.random(kI8, {300, 70}), Ints{0}, 1}; }},
      {"ALongScan", "cumsum", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {2, 9000}), 1}; }},
      {"ALongScanWithWideTotals", "cumprod", [](Samples& s) -> Args {
         return {Out{}, Tensor::of(kF32, {2, 9000}, s.between(0.99, 1.01, 18000)), 1}; }},
      {"DepthwiseStrips", "transposed_convolution", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {2, 6, 5, 9}), s.random(kBf16, {6, 1, 3, 3}), s.random(kBf16, {3}), Ints{2, 2}, Ints{1, 1}, {}, 3}; }},
      {"DepthwiseShares", "convolution_weight_gradient", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {2, 6, 4, 40}), s.random(kF32, {2, 3, 7, 79}), Ints{3, 3}, Ints{2, 2}, Ints{1, 1}, {}, 3}; }},
      {"DepthwiseLines", "transposed_convolution", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {2, 16, 12, 13}), s.random(kBf16, {16, 1, 7, 7}), s.random(kBf16, {16}), Ints{2, 2}, Ints{3, 3}, {}, 16}; }},
      {"DepthwiseWeights", "convolution_weight_gradient", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {2, 16, 24, 25}), s.random(kF32, {2, 16, 24, 25}), Ints{5, 5}, {}, Ints{2, 2}, {}, 16}; }},
      {"MaximaOfWindows", "max_pool_indices", [](Samples& s) -> Args {
         return {Out{}, Out{}, s.random(kBf16, {2, 3, 9, 8}), Ints{3, 3}, Ints{2, 2}, Ints{1, 1}}; }},
      {"GradientOfWindows", "average_pool_gradient", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {2, 3, 4}), Ints{9}, Ints{3}, Ints{2}}; }},
      {"ShortRowsInRegisters", "layer_norm", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {3, 768}), s.random(kBf16, {768}), s.random(kF32, {768}), 1e-5}; }},
      {"MomentsInSeveralRounds", "moments", [](Samples& s) -> Args {
         return {Out{}, Out{}, Out{}, s.random(kBf16, {9, 2, 301}), Ints{0, 2}, 1e-5, 1}; }},
      {"GradientsOfALayerNorm", "normalize_gradient", [](Samples& s) -> Args {
         return {Out{}, Out{}, Out{}, s.random(kF32, {70, 67}), s.random(kF32, {70, 67}), s.random(kF32, {70, 1}),
                 s.random(kF32, {70, 1}), s.random(kF32, {67}), 0}; }},
      {"GradientsOfWideRowsWithNoMean", "normalize_gradient", [](Samples& s) -> Args {
         return {Out{}, Out{}, {}, s.random(kF32, {5, 7000}), s.random(kF32, {5, 7000}), {}, s.random(kF32, {5, 1}), s.random(kBf16, {7000}), 0}; }},
      {"MomentsOfManyChannels", "moments", [](Samples& s) -> Args {
         return {Out{}, Out{}, Out{}, Tensor::of(kF16, {2100, 24}, s.between(998, 1002, 997)), Ints{0}, 1e-5, 1,
                 s.random(kF32, {1, 24}), s.random(kF16, {1, 24}), Tensor::of(kF32, {}, {0.1})}; }},
      {"LongRowsHeldInPacks", "layer_norm", [](Samples& s) -> Args {
         return {Out{kShifted}, s.random(kBf16, {2, 50257}), s.random(kBf16, {50257}, kShifted), s.random(kF32, {50257}), 1e-5}; }},
      {"ShortLinesOfWideKeys", "sort", [](Samples& s) -> Args {
         return {Out{}, Out{}, s.small(kI64, {37, 5}), 0, 1}; }},
      {"MergedTiles", "sort", [](Samples& s) -> Args {
         return {Out{}, Out{}, s.noise(kBf16, {2, 9001}), 1, 0}; }},
      {"TheFirstOfMergedTiles", "top_k", [](Samples& s) -> Args {
         return {Out{}, Out{}, s.noise(kBf16, {2, 9001}), 2500, 1, 1}; }},
      {"RowsThatLieAcross", "layer_norm", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {2, 70, 128}, kTransposed), s.random(kBf16, {128}), {}, 1e-5}; }},
      {"MomentsOfPacks", "moments", [](Samples& s) -> Args {
         return {Out{}, Out{}, Out{}, s.random(kBf16, {3, 2, 196}), Ints{0, 2}, 1e-5, 1}; }},
      {"NormalizingPacksOfChannels", "normalize", [](Samples& s) -> Args {
         return {Out{}, s.random(kF16, {9, 40}), s.random(kF32, {40}), Tensor::of(kF32, {40}, {1, 2, 3}), s.random(kF16, {40}), {}, 1e-5}; }},
      {"GradientsInPacks", "normalize_gradient", [](Samples& s) -> Args {
         return {Out{}, Out{}, Out{}, s.random(kBf16, {64, 96}), s.random(kBf16, {64, 96}), s.random(kF32, {64, 1}),
                 s.random(kF32, {64, 1}), s.random(kF32, {96}), 0}; }},
      {"GradientOfColumns", "softmax_gradient", [](Samples& s) -> Args {
         return {Out{}, s.random(kF16, {67, 5}), s.random(kF16, {67, 5}), 0}; }},
      {"SmoothedLosses", "cross_entropy", [](Samples& s) -> Args {
         return {Out{}, Out{}, Out{}, s.random(kBf16, {3, 2101}), indices(s, 2101, 3), {}, -100, 0.1, 1, "mean"}; }},
      {"GradientOfLosses", "cross_entropy_gradient", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {3}), s.random(kF32, {3, 67}), indices(s, 67, 3), s.random(kF32, {67}), -100, 0.0,
                 Tensor::of(kF32, {3, 2}, {2})}; }},
      {"AlignedSequences", "ctc_loss", [](Samples& s) -> Args {
         return {Out{}, Out{}, s.random(kF32, {7, 2, 5}), Tensor::of(kI64, {2, 3}, {1, 2}), Tensor::of(kI64, {2}, {7, 5}),
                 Tensor::of(kI64, {2}, {3, 1}), 0}; }},
      {"ManyRowsInRegisters", "softmax", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {13, 3000}), 1}; }},
      {"RowsTooLongForRegisters", "log_softmax", [](Samples& s) -> Args {
         return {Out{}, s.random(kF64, {2, 9001}), 1}; }},
      {"LongRaggedRows", "softmax", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {3, 17001}), 1}; }},
      {"GradientOfAReflection", "pad_gradient", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {2, 5, 9, 8}), Ints{2, 1}, Ints{-1, 2}, "reflect"}; }},
      {"WeightsFromATable", "resample", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {2, 5, 9, 8}), Ints{4, 13}, "cubic", 0, 1}; }},
      {"GradientOfSampledImages", "grid_sample_gradient", [](Samples& s) -> Args {
         return {Out{}, s.random(kF16, {2, 5, 3, 4}), s.random(kF16, {2, 3, 4, 2}), Ints{9, 8}}; }},
      {"RaggedRows", "layer_norm", [](Samples& s) -> Args {
         return {Out{}, s.random(kF16, {9, 1023}), s.random(kF16, {1023}), s.random(kF16, {1023}), 1e-5}; }},
      {"LongRowsOfEqualAndOfHugeValues", "layer_norm", [](Samples& s) -> Args {
         const Tensor in = Tensor::of(kF32, {3, 17001}, s.between(-3e38, 3e38, 997));
         in.slice(0, 1, 1).assign({12345.678});
         return {Out{}, in, {}, {}, 1e-5}; }},
      {"SquaresThatOverflow", "rms_norm", [](Samples& s) -> Args {
         return {Out{}, Tensor::of(kBf16, {13, 3000}, s.between(1e19, 1e30, 997)), s.random(kBf16, {3000}), 1e-5}; }},
      {"DotProducts", "matmul", [](Samples& s) { return product(s, kBf16, 2, 776, 37, kTransposed); }},
      {"StripsOfColumns", "matmul", [](Samples& s) { return product(s, kF16, 3, 555, 40, kDense); }},
      {"SmallTiles", "matmul", [](Samples& s) { return product(s, kI32, 70, 37, 65, kTransposed); }},
      {"LargeTiles", "matmul", [](Samples& s) { return product(s, kF32, 257, 19, 130, kDense); }},
      {"CausalQueries", "attention", [](Samples& s) { return attention(s, kBf16, 2, 3, 300, 64); }},
      {"KeysSharedAmongBlocks", "attention", [](Samples& s) { return attention(s, kBf16, 1, 1, 1500, 8); }},
      {"TilesOfQueries", "attention", [](Samples& s) {
         Args args = attention(s, kF32, 2, 70, 135, 67);
         args[4] = s.random(kBool, {70, 135});
         return args; }},
      {"DropoutOfKeysSharedAmongBlocks", "attention_statistics", [](Samples& s) {
         return for_attention_statistics(in_training(s, kBf16, 1, 1, 1500, 8)); }},
      {"DropoutOfTiles", "attention_statistics", [](Samples& s) {
         return for_attention_statistics(in_training(s, kF32, 2, 70, 135, 16)); }},
      {"GradientsOfTiles", "attention_gradient", [](Samples& s) {
         return for_attention_gradient(in_training(s, kF32, 2, 70, 135, 67)); }},
      {"TilesOfRunsOfRows", "grouped_matmul", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {300, 19}), s.random(kBf16, {3, 19, 130}), Tensor::of(kI32, {3}, {130, 130, 290})}; }},
      {"DotsOfRunsOfK", "grouped_matmul", [](Samples& s) -> Args {
         return {Out{}, s.random(kF32, {3, 64}), s.random(kF32, {64, 5}, kTransposed), Tensor::of(kI64, {3}, {3, 3, 61})}; }},
      {"RowsThatShareCodes", "quantized_matmul", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {3, 320}), s.noise(kU8, {9, 160}), s.random(kBf16, {9, 10}), {}, s.random(kBf16, {9, 10}), {}, 4, 32}; }},
      {"CodesInTiles", "quantized_matmul", [](Samples& s) -> Args {
         return {Out{}, s.random(kBf16, {1, 256}), s.noise(kI32, {2, 2, 32, 4}), s.random(kBf16, {9, 8}), {}, s.random(kBf16, {9, 8}), {}, 4, 32}; }},
      {"TilesOfFp8", "scaled_matmul", [](Samples& s) -> Args {
         return {Out{}, s.noise(kE4m3, {70, 19}), s.noise(kE4m3, {19, 65}), s.random(kF32, {70, 1}), s.random(kF32, {}), {}, kBf16}; }},
      {"RoundingToFp8", "cast_fp8", [](Samples& s) -> Args { return {Out{}, s.noise(kF16, {999}), kE5m2, 1}; }},
      {"TheFirstOfEachTile", "top_k", [](Samples& s) -> Args {
         return {Out{}, Out{}, s.random(kBf16, {2, 7000}), 50, 1, 1}; }},
      {"GatheringAlongAnAxis", "gather", [](Samples& s) -> Args {
         return {Out{}, s.noise(kF16, {40}), indices(s, 40, 9), 0}; }},
      {"FoldingRunsOfAnIndex", "scatter", [](Samples& s) -> Args {
         return {s.random(kBf16, {3, 5}), s.random(kBf16, {200, 5}), Tensor::of(kI64, {200, 1}, s.whole(0, 2, 200)), 0, "add"}; }},
      {"StoringTheLastOfARun", "scatter", [](Samples& s) -> Args {
         return {s.noise(kF32, {9}), s.noise(kF32, {20}), Tensor::of(kI64, {20}, s.whole(0, 8, 20)), 0, "last"}; }},
      {"PlacesFromATreeOfCounts", "nonzero", [](Samples& s) -> Args {
         return {Out{}, s.random(kBool, {2, 70}), 40}; }},
      {"DrawsFromATreeOfSums", "multinomial", [](Samples& s) -> Args {
         return {Out{}, Tensor::of(kF16, {70}, s.whole(0, 3, 70)), Tensor::of(kF32, {2}, {0.25, 0.5})}; }},
      {"JoiningTwoIndices", "wrap_indices", [](Samples& s) -> Args {
         return {Out{}, Tensor::of(kI32, {9}, s.whole(-9, 9, 9)), 7, 3, Tensor::of(kI64, {2, 1}, {-1, 2})}; }},
      {"GatheringManyPacks", "gather_rows", [](Samples& s) -> Args {
         return {Tensor::blank(kF32, {130, 516}), s.noise(kF32, {150, 516}), indices(s, 150, 130)}; }},
      {"ScatteringTwoPairs", "scatter_rows", [](Samples& s) -> Args {
         return {s.noise(kBf16, {9, 3, 50}), s.noise(kBf16, {4, 3, 50}), indices(s, 9, 4),
                 s.noise(kBf16, {9, 2, 70}, kPadded), s.noise(kBf16, {4, 2, 70})}; }},
      {"ScatteringRepeatedIndices", "scatter_rows", [](Samples& s) -> Args {
         return {s.noise(kF32, {5000, 16}), s.noise(kF32, {999, 16}), Tensor::of(kI32, {999}, s.whole(0, 4999, 400))}; }},
  };
  // clang-format on
  return all;
}

const Case& find_case(std::string_view name) {
  for (const Case& call : cases()) {
    if (call.name == name) return call;
  }
  throw Error(TENON_NOT_FOUND, "no case is called " + std::string(name));
}

std::string case_name(const ::testing::TestParamInfo<Case>& info) { return info.param.name; }

tenon_device_info small_gpu() {
  return {TENON_SIZED(tenon_device_info),
          .dtypes = kStandardDtypes.data(),
          .dtype_count = kStandardDtypes.size(),
          .lane_width = 32,
          .compute_units = 2,
          .max_block_threads = 1024,
          .max_shared_bytes = 49152};
}

std::string run_as(const char* device, const tenon_device_info& pretended, const Case& call,
                   const Visitor& visitor) {
  [[maybe_unused]] static const bool registered = register_pretenders();
  tenon_device* real = nullptr;
  require(tenon_device_get(device, &real));
  current_device = &pretended;
  current_visitor = &visitor;
  const Rig rig(real);
  Samples samples;
  std::string problems = Call(rig, call.op, call.args(samples)).run();
  current_visitor = nullptr;
  return problems;
}

std::vector<std::string> sources(const tenon_device_info& pretended, const Case& call) {
  std::vector<std::string> texts;
  const auto collect = [&](const tenon_call& /*real*/, const ops::portable::Plan& plan) {
    for (const auto& step : plan.steps()) texts.push_back(step.source());
    return tenon_fail(TENON_DECLINED, "only looking");
  };
  EXPECT_EQ(run_as("host:0", pretended, call, collect), "");
  return texts;
}

}  // namespace tenon::optest
