#include "ops/families/check.hpp"

#include <charconv>
#include <cmath>

namespace tenon::ops::schemas {
namespace {

std::string number_text(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace

bool Check::flag(uint32_t index) const {
  const int64_t integer = value(index).integer;
  if (integer != 0 && integer != 1) refuse(index, "0 or 1", std::to_string(integer));
  return integer == 1;
}

double Check::finite(uint32_t index) const {
  const double real = value(index).real;
  if (!std::isfinite(real)) refuse(index, "a finite number", number_text(real));
  return real;
}

double Check::at_least(uint32_t index, double least) const {
  const double real = finite(index);
  if (real < least) refuse(index, "at least " + number_text(least), number_text(real));
  return real;
}

std::span<const int64_t> Check::list(uint32_t index, size_t count, int64_t least,
                                     int64_t most) const {
  if (!given(index)) return {};
  const std::span<const int64_t> entries = integers(index);
  if (entries.size() != count) {
    refuse(index, std::to_string(count) + (count == 1 ? " entry" : " entries"),
           std::to_string(entries.size()));
  }
  if (std::ranges::any_of(entries, [&](int64_t entry) { return entry < least || entry > most; })) {
    refuse(index, "entries from " + std::to_string(least) + " to " + std::to_string(most),
           list_text(entries));
  }
  return entries;
}

std::string_view Check::word(uint32_t index, std::span<const std::string_view> words) const {
  const std::string_view text(value(index).text, call_.args[index].count);
  if (std::ranges::count(words, text) != 0) return text;
  std::string expected;
  for (const std::string_view each : words) {
    expected.append(expected.empty() ? "" : each == words.back() ? " or " : ", ").append(each);
  }
  refuse(index, expected, '"' + std::string(text.substr(0, 64)) + '"');
}

uint32_t Check::image_axes(uint32_t index, match::OneOf<tenon_dtype> dtypes,
                           bool may_be_empty) const {
  const tenon_tensor& in = *(*this)(index).dtype(dtypes).get();
  const std::span sizes = shape_of(in).subspan(std::min(in.rank, 2U));
  if (sizes.empty() || sizes.size() > 3 || (!may_be_empty && std::ranges::count(sizes, 0) != 0)) {
    refuse(index,
           std::string("a shape [n, c, ...] with 1 to 3 more axes") +
               (may_be_empty ? "" : ", none of them empty"),
           list_text(shape_of(in)));
  }
  return in.rank - 2;
}

void Check::same_shape(uint32_t index, const char* what, std::span<const int64_t> shape) const {
  const std::span own = shape_of(tensor(index));
  if (!std::ranges::equal(own, shape))
    refuse(index, what + (" " + list_text(shape)), list_text(own));
}

tenon_dtype Check::dtype(uint32_t index, match::OneOf<tenon_dtype> allowed,
                         tenon_dtype otherwise) const {
  if (!given(index)) return otherwise;
  const tenon_dtype asked = value(index).dtype;
  if (!allowed.has(asked)) refuse(index, allowed.text(dtype_name), dtype_name(asked));
  return asked;
}

tenon_tensor& Check::output_at(uint32_t index, tenon_dtype dtype,
                               std::span<const int64_t> shape) const {
  tenon_tensor& out = inference_.outputs[index];
  out.dtype = dtype;
  out.rank = static_cast<uint32_t>(shape.size());
  std::copy(shape.begin(), shape.end(), out.shape);
  return out;
}

}  // namespace tenon::ops::schemas
