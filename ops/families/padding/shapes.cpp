// Padding and its gradient.
#include "ops/families/catalog.hpp"
#include "ops/families/check.hpp"

namespace tenon::ops::schemas {
namespace {

// Describes the result: the padded tensor, or for a gradient the one that was padded.
void check_amounts(const Check& check, match::OneOf<tenon_dtype> dtypes, bool is_gradient) {
  enum { kRead = 1, kBefore, kAfter, kMode };
  constexpr int64_t kMost = INT64_MAX >> 2;
  const tenon_tensor& read = *check(kRead).dtype(dtypes).get();
  const size_t count = std::min<size_t>(check.integers(kBefore).size(), read.rank);
  const std::span before = check.list(kBefore, count, -kMost, kMost);
  const std::span after = check.list(kAfter, count, -kMost, kMost);
  const std::string_view mode = check.word(kMode, catalog::pad_mode_words);
  tenon_tensor& out = check.output(read.dtype, shape_of(read));
  for (size_t i = 0; i < count && check.knows_sizes(); ++i) {
    const size_t axis = read.rank - count + i;
    const int64_t growth = (before[i] + after[i]) * (is_gradient ? -1 : 1);
    if (__builtin_add_overflow(read.shape[axis], growth, &out.shape[axis]) || out.shape[axis] < 0) {
      check.refuse(kAfter,
                   "entries that, with `before`, suit the shape " + list_text(shape_of(read)),
                   list_text(after));
    }
    const int64_t size = (is_gradient ? out : read).shape[axis];
    const bool is_unlimited = mode == "constant" || (mode == "replicate" && size > 0);
    const int64_t most = mode == "reflect" && size > 0 ? size - 1 : size;
    for (const uint32_t end : {kBefore, kAfter}) {
      if (is_unlimited || check.integers(end)[i] <= most) continue;
      check.refuse(end,
                   "at most " + std::to_string(most) + " for `" + std::string(mode) +
                       "` on an axis of " + std::to_string(size),
                   list_text(check.integers(end)));
    }
  }
}

}  // namespace

void check_pad(const Check& check) {
  enum { kIn = 1, kValue = 5 };
  check_amounts(check, kStandardDtypes, false);
  const tenon_dtype dtype = check.tensor(kIn).dtype;
  const double value = check.value(kValue).real;
  const auto is_held = [&]<class T>(T) { return cast<double>(cast<T>(value)) == value; };
  if (!is_float(dtype) && (value >= 0x1p63 || !visit_dtype(dtype, is_held))) {
    check.refuse(kValue, "a whole number that " + dtype_name(dtype) + " holds",
                 std::to_string(value));
  }
}

void check_pad_gradient(const Check& check) { check_amounts(check, match::kFloats, true); }

}  // namespace tenon::ops::schemas
