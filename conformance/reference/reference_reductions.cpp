// Reductions, scans and normalizations: the operators that work row by row.
#include <algorithm>
#include <cmath>
#include <span>

#include "families.hpp"

namespace tenon::optest {
namespace {

using Row = std::span<const Number>;

// A tensor's elements, cast, with the chosen axes moved to the end to form rows.
class Rows {
 public:
  Rows(const Tensor& in, const Ints& axes, Dtype dtype) : chosen_(in.shape.size()) {
    for (const int64_t axis : axes) chosen_[axis < 0 ? axis + in.rank() : axis] = true;
    const Numbers values = in.values();
    // The byte offsets of a dense u8 tensor are its row-major positions.
    Tensor order{.dtype = kU8};
    for (const bool inner : {false, true}) {
      for (size_t axis = 0; axis < chosen_.size(); ++axis) {
        if (chosen_[axis] != inner) continue;
        order.shape.push_back(in.shape[axis]);
        order.strides.push_back(count_of(Ints(&in.shape[axis] + 1, &in.shape.back() + 1)));
        (inner ? length_ : count_) *= in.shape[axis];
      }
    }
    positions_ = order.offsets();
    for (const int64_t at : positions_) {
      values_.push_back(dtype == in.dtype ? values[at] : convert(values[at], dtype));
    }
  }

  bool chosen(size_t axis) const { return chosen_[axis]; }
  int64_t count() const { return count_; }
  Row operator[](int64_t row) const { return Row(values_).subspan(row * length_, length_); }
  // Where element `i` of a row was in the tensor.
  int64_t position(int64_t row, size_t i) const { return positions_[row * length_ + i]; }

 private:
  std::vector<bool> chosen_;
  int64_t count_ = 1;
  int64_t length_ = 1;
  Ints positions_;
  Numbers values_;
};

Dtype summed_dtype(const Tensor& in, const Arg& dtype) {
  if (dtype.kind == Arg::kDtype) return dtype.dtype;
  return floating(in.dtype) ? in.dtype : kI64;
}

// The first NaN, or else the first maximum of the row times `sign`.
size_t find_extreme(Row row, int sign) {
  size_t best = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    if (std::isnan(row[i])) return i;
    if (sign * row[i] > sign * row[best]) best = i;
  }
  return best;
}

Estimate reduce(std::string_view op, Row row, Dtype dtype) {
  if (op == "argmax") return {static_cast<Number>(find_extreme(row, 1))};
  if (op == "max" || op == "min")
    return {row[find_extreme(row, op == "max" ? 1 : -1)], kEitherZero};
  Sum sum(dtype);
  for (const Number value : row) sum.add(value);
  const Estimate total = sum.estimate();
  if (op == "sum") return total;
  if (row.empty()) return {kNan};
  const Number mean = total.value / row.size();
  if (!std::isfinite(mean)) return {mean};
  return {mean, total.error / row.size() + 3 * epsilon(computed_in(dtype)) * std::abs(mean)};
}

std::vector<Estimate> running_sums(Row row, Dtype dtype) {
  std::vector<Estimate> out;
  Sum sum(dtype);
  for (const Number value : row) {
    sum.add(value);
    out.push_back(sum.estimate());
  }
  return out;
}

std::vector<Estimate> running_products(Row row, Dtype dtype) {
  std::vector<Estimate> out;
  if (!floating(dtype)) {
    uint64_t product = 1;
    for (const Number value : row) out.push_back({wrapped(product *= modular(value), dtype)});
    return out;
  }
  const Dtype in = computed_in(dtype);
  Number product = 1;
  Number roundings = 0;
  bool above = false, below = false, came_back = false;
  for (const Number value : row) {
    const Number size = std::abs(value);
    came_back = came_back || (above && size < 1) || (below && size > 1);
    const bool ordinary = std::isnormal(product) && std::isnormal(value);
    product *= value;
    if (ordinary && size != std::exp2(std::logb(size))) ++roundings;
    above = above || (ordinary && std::abs(product) > highest(in));
    below = below || (ordinary && std::abs(product) < least_normal(in));
    const Number error = std::isfinite(product) ? roundings * epsilon(in) * std::abs(product) : 0;
    out.push_back(came_back ? Estimate{kNan, kUnspecified}
                            : Estimate{product, error + (below ? least_normal(in) : 0)});
  }
  return out;
}

// Any grouping is right, so nothing is known if the large factors, or the small ones, leave the
// range.
Estimate product_of(Row row, Dtype dtype) {
  if (row.empty()) return {1};
  if (floating(dtype)) {
    Number large = 1, small = 1;
    for (const Number value : row) {
      if (std::isnan(value)) return {kNan};
      if (std::isnormal(value)) (std::abs(value) > 1 ? large : small) *= std::abs(value);
    }
    const Dtype in = computed_in(dtype);
    if (large > highest(in) || small < least_normal(in)) return {kNan, kUnspecified};
  }
  return running_products(row, dtype).back();
}

std::vector<Estimate> softmax(Row row, Dtype dtype, bool logarithm) {
  if (row.empty()) return {};
  const Number step = epsilon(computed_in(dtype));
  const Number top = row[find_extreme(row, 1)];
  Numbers powers;
  Number total = 0;
  for (const Number value : row) total += powers.emplace_back(std::exp(value - top));
  const Number log_total = std::log(total);
  const Number total_error = summing_error(dtype, std::ssize(row)) + 8 * step;

  std::vector<Estimate> out;
  for (size_t i = 0; i < row.size(); ++i) {
    const Number shifted = row[i] - top;
    const Number value = logarithm ? shifted - log_total : powers[i] / total;
    // The rounding of `shifted` becomes a relative error of its exponential.
    const Number error = total_error + 2 * step * std::abs(shifted);
    if (!std::isfinite(shifted) || std::isnan(value)) {
      out.push_back({value});
    } else if (logarithm) {
      out.push_back({value, error + 4 * step * log_total});
    } else {
      out.push_back({value, error * value + least_normal(computed_in(dtype))});
    }
  }
  return out;
}

}  // namespace

Expected expect_reduction(std::string_view op, const Args& args) {
  const Tensor& in = args[1].tensor;
  const Dtype dtype =
      op == "sum" || op == "prod" || op == "mean" ? summed_dtype(in, args[4]) : in.dtype;
  const Rows rows(in, op == "argmax" ? Ints{args[2].integer} : args[2].integers, dtype);
  Expected out{.dtype = op == "argmax" ? kI64 : dtype};
  for (size_t axis = 0; axis < in.shape.size(); ++axis) {
    if (!rows.chosen(axis)) {
      out.shape.push_back(in.shape[axis]);
    } else if (args[3].integer != 0) {
      out.shape.push_back(1);
    }
  }
  for (int64_t r = 0; r < rows.count(); ++r)
    out.elements.push_back(op == "prod" ? product_of(rows[r], dtype) : reduce(op, rows[r], dtype));
  return out;
}

Expected expect_along_axis(std::string_view op, const Args& args) {
  const Tensor& in = args[1].tensor;
  Expected out{.dtype = summed_dtype(in, args[3]), .shape = in.shape};
  out.elements.resize(in.size());
  const Rows rows(in, {args[2].integer}, out.dtype);
  for (int64_t r = 0; r < rows.count(); ++r) {
    const std::vector<Estimate> row = op == "cumsum" ? running_sums(rows[r], out.dtype)
                                      : op == "cumprod"
                                          ? running_products(rows[r], out.dtype)
                                          : softmax(rows[r], out.dtype, op == "log_softmax");
    for (size_t i = 0; i < row.size(); ++i) out.elements[rows.position(r, i)] = row[i];
  }
  return out;
}

Expected expect_norm(std::string_view op, const Args& args) {
  const Tensor& in = args[1].tensor;
  const bool centred = op == "layer_norm";
  const int64_t n = in.shape.back();
  const auto vector_or = [n](const Arg& arg, Number absent) {
    return arg.kind == Arg::kTensor ? arg.tensor.values() : Numbers(n, absent);
  };
  const Numbers weight = vector_or(args[2], 1);
  const Numbers bias = vector_or(args[3], 0);
  const Number step = epsilon(computed_in(in.dtype));
  const Number summing = summing_error(in.dtype, n);

  Expected out{.dtype = in.dtype, .shape = in.shape};
  const Rows rows(in, {-1}, in.dtype);
  for (int64_t r = 0; r < rows.count(); ++r) {
    const Row row = rows[r];
    Number mean = 0;
    Number mean_error = 0;
    if (centred && n > 0 && std::ranges::count(row, row[0]) == n) {
      mean = row[0];
    } else if (centred) {
      for (const Number value : row) {
        mean += value / n;
        mean_error += std::abs(value) / n * summing;
      }
    }
    Number variance = 0;
    for (const Number value : row) variance += (value - mean) * (value - mean) / n;
    const Number scale = 1 / std::sqrt(variance + args[centred ? 4 : 3].real);
    for (int64_t i = 0; i < n; ++i) {
      const Number scaled = (row[i] - mean) * scale * weight[i];
      const Number error = mean_error * scale * (std::abs(weight[i]) + std::abs(scaled)) +
                           (summing + 6 * step) * std::abs(scaled) + 2 * step * std::abs(bias[i]);
      out.elements.push_back({scaled + bias[i], std::isfinite(error) ? error + kEitherZero : 0});
    }
  }
  return out;
}

}  // namespace tenon::optest
