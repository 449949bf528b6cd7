// Cross-entropy and its gradient.
#include "ops/families/axes.hpp"
#include "ops/families/catalog.hpp"

namespace tenon::ops::schemas {
namespace {

// After `in` come the target, the weight, `ignored` and `smoothing`. Gives the statistics' shape.
tenon_tensor check_classes(const Check& check, uint32_t in, bool has_logits) {
  match::Size n("n"), c("c");
  match::Axes rest("the axes after c");
  tenon_tensor statistics = *check(in).shape({n, c, rest}).dtype(match::kFloats).get();
  check(in + 1).shape({n, rest}).dtype({TENON_U8, TENON_I32, TENON_I64});
  check(in + 2).shape({c}).dtype(floats_like(statistics.dtype));
  const uint32_t smoothing = in + 4;
  if (check.at_least(smoothing, 0) > (has_logits ? 1 : 0)) {
    check.refuse(smoothing, has_logits ? "at most 1" : "0, as `in` holds no logits",
                 std::to_string(check.value(smoothing).real));
  }
  statistics.shape[1] = 2;
  return statistics;
}

}  // namespace

void check_cross_entropy(const Check& check) {
  enum { kInput = 3, kTarget, kLogits = 8, kReduction, kDtype };
  const tenon_tensor statistics = check_classes(check, kInput, check.flag(kLogits));
  const std::string_view reduction = check.word(kReduction, catalog::cross_entropy_reduction_words);
  const tenon_dtype own = statistics.dtype;
  const tenon_tensor& target = check.tensor(kTarget);
  check.output(check.dtype(kDtype, floats_like(own), own),
               shape_of(target).first(reduction == "none" ? target.rank : 0));
  check.output_at(1, kernels::holder_of(own), {});
  check.output_at(2, kernels::holder_of(own), shape_of(statistics));
}

void check_cross_entropy_gradient(const Check& check) {
  enum { kGradient = 1, kInput, kTarget, kStatistics = 7, kTotal };
  const tenon_tensor statistics = check_classes(check, kInput, check.given(kStatistics));
  const std::span floats = floats_like(statistics.dtype);
  check(kGradient).dtype(floats).broadcasts_to("target", shape_of(check.tensor(kTarget)));
  const std::vector<match::Entry> sizes(statistics.shape, statistics.shape + statistics.rank);
  check(kStatistics).dtype(floats);
  if (check.knows_sizes()) check(kStatistics).shape(sizes);
  check(kTotal).dtype(floats).shape({});
  check.output(statistics.dtype, shape_of(check.tensor(kInput)));
}

}  // namespace tenon::ops::schemas
