// Moments, the normalization by them, cross-entropy, and the gradients of those and of softmax.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "families.hpp"

namespace tenon::optest {
namespace {

bool is_present(const Arg& arg) { return arg.kind != Arg::kNone; }

Numbers broadcast_or(const Arg& arg, const Ints& shape, Number absent) {
  return is_present(arg) ? arg.tensor.broadcast_to(shape).values()
                         : Numbers(count_of(shape), absent);
}

// For each element of a tensor of shape `part`, the positions in `whole` that it is broadcast to.
std::vector<Ints> members_of(const Ints& part, const Ints& whole) {
  Numbers numbers(count_of(part));
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<Ints> members(numbers.size());
  int64_t position = 0;
  for (const Number owner : Tensor::of(kI64, part, numbers).broadcast_to(whole).values()) {
    members[static_cast<size_t>(owner)].push_back(position++);
  }
  return members;
}

Ints with_single_axes(Ints shape, const Ints& axes) {
  for (const int64_t axis : axes) shape[axis < 0 ? axis + std::ssize(shape) : axis] = 1;
  return shape;
}

// A value that `roundings` steps of `dtype` may spoil, each relative to `size`.
Estimate within(Number value, Number size, Number roundings, Dtype dtype, Number inherited = 0) {
  const Dtype wide = computed_in(dtype);
  if (!std::isfinite(value)) return {value};
  return {value, inherited + roundings * epsilon(wide) * std::abs(size) + least_normal(wide)};
}

// The sum of some terms, each of which took a few roundings.
Estimate sum_at(const Ints& positions, Dtype dtype, const auto& term) {
  Number total = 0, size = 0;
  for (const int64_t at : positions) {
    total += term(at);
    size += std::abs(term(at));
  }
  return within(total, size, 4, dtype, size * summing_error(dtype, std::ssize(positions)));
}

std::vector<Expected> only_present(std::vector<Expected> all, const Args& args) {
  std::erase_if(all, [&](const Expected& each) { return !is_present(args[each.arg]); });
  return all;
}

std::vector<Expected> expect_moments(std::string_view /*op*/, const Args& args) {
  enum { kInput = 3, kAxes, kEpsilon, kCentred, kRunningMean, kRunningVariance, kMomentum };
  const Tensor& in = args[kInput].tensor;
  const Dtype dtype = computed_in(in.dtype);
  const Ints shape = with_single_axes(in.shape, args[kAxes].integers);
  const Numbers x = in.values();
  std::vector<Expected> all;
  for (const size_t arg : {0, 1, 2}) all.push_back({arg, dtype, shape});
  for (const size_t arg : {kRunningMean, kRunningVariance}) {
    all.push_back({.arg = arg, .dtype = args[arg].tensor.dtype, .shape = shape, .edited = true});
  }
  const Number momentum = broadcast_or(args[kMomentum], {}, 0)[0];
  const auto move = [&, before = std::array{broadcast_or(args[kRunningMean], shape, 0),
                                            broadcast_or(args[kRunningVariance], shape, 0)}](
                        size_t which, Estimate to, Number factor) {
    std::vector<Estimate>& moved = all[3 + which].elements;
    const Number old = before[which][moved.size()], added = momentum * to.value * factor;
    moved.push_back(within((1 - momentum) * old + added, std::abs(old) + std::abs(added), 6, dtype,
                           std::abs(momentum) * to.error * factor));
  };
  for (const Ints& members : members_of(shape, in.shape)) {
    const auto n = static_cast<Number>(members.size());
    Estimate mean = {members.empty() ? kNan : 0, kEitherZero};
    if (args[kCentred].integer != 0 && !members.empty()) {
      const Number first = x[members[0]];
      const bool are_equal =
          std::ranges::all_of(members, [&](int64_t at) { return x[at] == first; });
      mean = are_equal ? Estimate{first, kEitherZero}
                       : sum_at(members, dtype, [&](int64_t at) { return x[at] / n; });
    }
    Estimate variance =
        sum_at(members, dtype, [&](int64_t at) { return std::pow(x[at] - mean.value, 2) / n; });
    variance.error = members.empty() ? 0 : 2 * variance.error + mean.error * mean.error;
    if (members.empty()) variance.value = kNan;
    const Number padded = variance.value + args[kEpsilon].real;
    const Number scale = 1 / std::sqrt(padded);
    all[0].elements.push_back(mean);
    all[1].elements.push_back(variance);
    all[2].elements.push_back(within(scale, scale, 4, dtype, scale * variance.error / padded));
    move(0, mean, 1);
    move(1, variance, n / (n - 1));
  }
  return only_present(all, args);
}

std::vector<Expected> expect_normalized(std::string_view /*op*/, const Args& args) {
  const Tensor& in = args[1].tensor;
  const Numbers x = in.values(), mean = broadcast_or(args[2], in.shape, 0);
  const Numbers variance = broadcast_or(args[3], in.shape, 1);
  const Numbers weight = broadcast_or(args[4], in.shape, 1);
  const Numbers bias = broadcast_or(args[5], in.shape, 0);
  Expected out = {0, in.dtype, in.shape};
  for (size_t i = 0; i < x.size(); ++i) {
    const Number scaled = (x[i] - mean[i]) / std::sqrt(variance[i] + args[6].real) * weight[i];
    out.elements.push_back(
        within(scaled + bias[i], std::abs(scaled) + std::abs(bias[i]), 8, in.dtype));
  }
  return {out};
}

std::vector<Expected> expect_normalize_gradient(std::string_view /*op*/, const Args& args) {
  enum { kGradient = 3, kInput, kMean, kScale, kWeight, kConstant };
  const Tensor& in = args[kInput].tensor;
  const Dtype dtype = in.dtype;
  const Numbers g = args[kGradient].tensor.values(), mean = broadcast_or(args[kMean], in.shape, 0);
  const Numbers scale = broadcast_or(args[kScale], in.shape, 1);
  const Numbers w = broadcast_or(args[kWeight], in.shape, 1);
  Numbers x = in.values();
  for (size_t i = 0; i < x.size(); ++i) x[i] = (x[i] - mean[i]) * scale[i];

  Expected out = {0, dtype, in.shape, std::vector<Estimate>(x.size())};
  for (const Ints& members : members_of(args[kScale].tensor.shape, in.shape)) {
    const auto n = static_cast<Number>(members.size());
    Estimate shift, slope;
    if (args[kConstant].integer == 0) {
      slope = sum_at(members, dtype, [&](int64_t at) { return g[at] * w[at] * x[at] / n; });
      if (is_present(args[kMean])) {
        shift = sum_at(members, dtype, [&](int64_t at) { return g[at] * w[at] / n; });
      }
    }
    for (const int64_t at : members) {
      const Number own = g[at] * w[at], sloped = x[at] * slope.value;
      const Number size = std::abs(own) + std::abs(shift.value) + std::abs(sloped);
      out.elements[at] =
          within(scale[at] * (own - shift.value - sloped), scale[at] * size, 6, dtype,
                 std::abs(scale[at]) * (shift.error + std::abs(x[at]) * slope.error));
    }
  }
  const Tensor& weight = args[kWeight].tensor;
  Expected of_weight = {1, is_present(args[kWeight]) ? weight.dtype : dtype, weight.shape};
  Expected of_bias = {2, of_weight.dtype, weight.shape};
  for (const Ints& members : members_of(weight.shape, in.shape)) {
    of_weight.elements.push_back(sum_at(members, dtype, [&](int64_t at) { return g[at] * x[at]; }));
    of_bias.elements.push_back(sum_at(members, dtype, [&](int64_t at) { return g[at]; }));
  }
  return only_present({out, of_weight, of_bias}, args);
}

std::vector<Expected> expect_softmax_gradient(std::string_view op, const Args& args) {
  const Tensor& result = args[2].tensor;
  const Numbers g = args[1].tensor.values(), y = result.values();
  const bool logarithm = op == "log_softmax_gradient";
  Expected out = {0, result.dtype, result.shape, std::vector<Estimate>(y.size())};
  for (const Ints& row : members_of(with_single_axes(out.shape, {args[3].integer}), out.shape)) {
    const Estimate sum =
        sum_at(row, out.dtype, [&](int64_t at) { return logarithm ? g[at] : g[at] * y[at]; });
    for (const int64_t at : row) {
      const Number share = logarithm ? std::exp(y[at]) : y[at];
      const Number own = logarithm ? g[at] : g[at] * y[at], taken = share * sum.value;
      out.elements[at] = within(own - taken, std::abs(own) + std::abs(taken), 8, out.dtype,
                                std::abs(share) * sum.error);
    }
  }
  return {out};
}

// The arguments from `in` to `smoothing`.
struct Targets {
  Targets(const Args& args, size_t first)
      : in(args[first].tensor),
        x(in.values()),
        weight(broadcast_or(args[first + 2], {in.shape[1]}, 1)),
        smoothing(args[first + 4].real),
        rows(members_of(with_single_axes(in.shape, {1}), in.shape)) {
    for (const Number target : args[first + 1].tensor.values()) {
      const bool is_ignored = is_present(args[first + 3]) && target == args[first + 3].integer;
      const bool is_class = target >= 0 && target < in.shape[1];
      fault = fault || (!is_ignored && !is_class);
      chosen.push_back(is_class && !is_ignored ? static_cast<int64_t>(target) : -1);
    }
  }

  // How much of the loss of a row comes from a class.
  Number pull(size_t row, int64_t c) const {
    return weight[c] * ((c == chosen[row] ? 1 - smoothing : 0) + smoothing / in.shape[1]);
  }
  // Where one of a row's two statistics is.
  size_t statistic(size_t row, size_t which) const {
    const size_t inner = rows.size() / in.shape[0];
    return (row / inner * 2 + which) * inner + row % inner;
  }
  Ints classes() const { return members_of({}, {in.shape[1]})[0]; }

  const Tensor& in;
  Numbers x, weight;
  Number smoothing;
  std::vector<Ints> rows;
  Ints chosen;  // -1 if it counts for nothing.
  bool fault = false;
};

std::vector<Expected> expect_cross_entropy(std::string_view /*op*/, const Args& args) {
  enum { kInput = 3, kTarget, kLogits = 8, kReduction, kDtype };
  const Targets t(args, kInput);
  const Dtype wide = computed_in(t.in.dtype);
  Expected out = {0, is_present(args[kDtype]) ? args[kDtype].dtype : t.in.dtype,
                  args[kTarget].tensor.shape};
  out.fault = t.fault;
  Expected statistics = {2, wide, t.in.shape, std::vector<Estimate>(2 * t.rows.size())};
  statistics.shape[1] = 2;
  for (size_t r = 0; r < t.rows.size(); ++r) {
    const Ints& row = t.rows[r];
    Estimate top = {0, kEitherZero}, logarithm = top;
    if (args[kLogits].integer != 0) {
      top.value = -kInf;
      for (const int64_t at : row) top.value = std::fmax(top.value, t.x[at]);
      const Estimate powers =
          sum_at(row, wide, [&](int64_t at) { return std::exp(t.x[at] - top.value); });
      logarithm = within(std::log(powers.value), 2 + std::log(powers.value), 8, wide,
                         powers.error / powers.value);
    }
    const bool is_defined = std::isfinite(top.value + logarithm.value);
    statistics.elements[t.statistic(r, 0)] = is_defined ? top : Estimate{kNan, kUnspecified};
    statistics.elements[t.statistic(r, 1)] = is_defined ? logarithm : Estimate{kNan, kUnspecified};
    const Ints counted = t.chosen[r] < 0    ? Ints{}
                         : t.smoothing == 0 ? Ints{t.chosen[r]}
                                            : t.classes();
    Estimate loss = sum_at(counted, wide, [&](int64_t c) {
      return t.pull(r, c) * (top.value - t.x[row[c]] + logarithm.value);
    });
    for (const int64_t c : counted) loss.error += std::abs(t.pull(r, c)) * logarithm.error;
    out.elements.push_back(loss);
  }
  const Ints every = members_of({}, {std::ssize(t.rows)})[0];
  const Estimate total =
      sum_at(every, wide, [&](int64_t r) { return t.chosen[r] < 0 ? 0 : t.weight[t.chosen[r]]; });
  if (args[kReduction].text != "none") {
    Estimate sum = sum_at(every, wide, [&](int64_t r) { return out.elements[r].value; });
    for (const Estimate& loss : out.elements) sum.error += loss.error;
    const Number mean = sum.value / total.value;
    out.shape = {};
    out.elements = {
        args[kReduction].text == "sum"
            ? sum
            : within(mean, mean, 3, wide,
                     (sum.error + std::abs(mean) * total.error) / std::abs(total.value))};
  }
  return only_present({out, {1, wide, {}, {total}}, statistics}, args);
}

std::vector<Expected> expect_cross_entropy_gradient(std::string_view /*op*/, const Args& args) {
  enum { kGradient = 1, kInput, kTarget, kStatistics = 7, kTotal };
  const Targets t(args, kInput);
  const Numbers gradient = broadcast_or(args[kGradient], args[kTarget].tensor.shape, 0);
  const bool has_logits = is_present(args[kStatistics]);
  const Numbers statistics = has_logits ? args[kStatistics].tensor.values() : Numbers();
  const Number total = broadcast_or(args[kTotal], {}, 1)[0];
  Expected out = {0, t.in.dtype, t.in.shape, std::vector<Estimate>(t.x.size(), {0, kEitherZero})};
  out.fault = t.fault;
  for (size_t r = 0; r < t.rows.size(); ++r) {
    if (t.chosen[r] < 0) continue;
    const Number g = gradient[r] / total;
    const Estimate pulls = sum_at(t.classes(), out.dtype, [&](int64_t c) { return t.pull(r, c); });
    for (const int64_t c : t.classes()) {
      const int64_t at = t.rows[r][c];
      if (!has_logits && c != t.chosen[r]) continue;
      const Number exponent =
          has_logits ? t.x[at] - statistics[t.statistic(r, 0)] - statistics[t.statistic(r, 1)]
                     : -kInf;
      const Number share = std::exp(exponent);
      // The rounding of the exponent becomes a relative error of its exponential.
      const Number size = std::abs(pulls.value * share) * (share > 0 ? 1 - exponent / 4 : 0) +
                          std::abs(t.pull(r, c));
      out.elements[at] =
          within(g * (pulls.value * share - t.pull(r, c)), g * size, 12, out.dtype,
                 std::abs(g) * (share * pulls.error +
                                std::abs(pulls.value) * least_normal(computed_in(out.dtype))));
    }
  }
  return {out};
}

}  // namespace

std::vector<Reference> training_references() {
  return {{"moments", expect_moments},
          {"normalize", expect_normalized},
          {"normalize_gradient", expect_normalize_gradient},
          {"softmax_gradient", expect_softmax_gradient},
          {"log_softmax_gradient", expect_softmax_gradient},
          {"cross_entropy", expect_cross_entropy},
          {"cross_entropy_gradient", expect_cross_entropy_gradient}};
}

}  // namespace tenon::optest
