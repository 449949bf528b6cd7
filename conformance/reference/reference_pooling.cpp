// Pooling. Each window is listed whole, and a gradient is scattered from it.
#include <cmath>

#include "families.hpp"

namespace tenon::optest {
namespace {

struct Pooled {
  Ints members;        // Row-major places in a channel.
  int64_t padded = 1;  // How many it has with its padding.
};

// The windows of a channel, in row-major order.
struct Pools {
  Ints counts;
  std::vector<Pooled> all = {{{0}}};

  void add_axis(int64_t size, const std::vector<Pooled>& along) {
    counts.push_back(std::ssize(along));
    std::vector<Pooled> crossed;
    for (const Pooled& outer : all) {
      for (const Pooled& inner : along) {
        Pooled& next = crossed.emplace_back(Pooled{{}, outer.padded * inner.padded});
        for (const int64_t line : outer.members) {
          for (const int64_t at : inner.members) next.members.push_back(line * size + at);
        }
      }
    }
    all = std::move(crossed);
  }
};

Pools adaptive_pools(const Ints& sizes, const Ints& counts) {
  Pools pools;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t size = sizes[axis], count = counts[axis];
    std::vector<Pooled> along(count);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t at = i * size / count; at * count < (i + 1) * size; ++at) {
        along[i].members.push_back(at);
      }
    }
    pools.add_axis(size, along);
  }
  return pools;
}

// `attributes` begin with the window, the stride and the padding.
Pools sliding_pools(const Ints& sizes, const Arg* attributes, const Arg& dilation, bool ceil) {
  Pools pools;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const auto entry = [&](const Arg& list, int64_t otherwise) {
      return list.kind == Arg::kInts ? list.integers[axis] : otherwise;
    };
    const int64_t size = sizes[axis], width = entry(attributes[0], 0), gap = entry(dilation, 1);
    const int64_t stride = entry(attributes[1], width), padding = entry(attributes[2], 0);
    std::vector<Pooled> along;
    for (int64_t start = -padding;; start += stride) {
      const int64_t excess = start + (width - 1) * gap + 1 - (size + padding);
      if (ceil ? excess >= stride || start >= size : excess > 0) break;
      Pooled& window = along.emplace_back(Pooled{{}, 0});
      for (int64_t i = 0, at = start; i < width && at < size + padding; ++i, at += gap) {
        ++window.padded;
        if (at >= 0 && at < size) window.members.push_back(at);
      }
    }
    pools.add_axis(size, along);
  }
  return pools;
}

struct Pooling {
  Pooling(std::string_view op, const Args& args)
      : is_gradient(op.ends_with("gradient")), is_average(op.find("average") != op.npos) {
    size_t next = 0;
    while (args[next].kind != Arg::kInts) ++next;
    read = args[next - (is_gradient && !is_average ? 2 : 1)].tensor;
    const Ints own(read.shape.begin() + 2, read.shape.end());
    sizes = is_gradient ? args[next++].integers : own;
    if (op.starts_with("adaptive")) {
      pools = adaptive_pools(sizes, is_gradient ? own : args[next].integers);
    } else if (is_average) {
      pools = sliding_pools(sizes, &args[next], {}, args[next + 3].integer != 0);
      count_padding = args[next + 4].kind == Arg::kNone || args[next + 4].integer != 0;
      divisor = args[next + 5].integer;
    } else {
      pools = sliding_pools(sizes, &args[next], args[next + 3], args[next + 4].integer != 0);
    }
  }

  int64_t channels() const { return read.shape[0] * read.shape[1]; }

  Number divisor_of(const Pooled& window) const {
    return divisor != 0 ? divisor : count_padding ? window.padded : std::ssize(window.members);
  }

  Expected result(size_t arg, Dtype dtype) const {
    Expected out{.arg = arg, .dtype = dtype, .shape = is_gradient ? sizes : pools.counts};
    out.shape.insert(out.shape.begin(), read.shape.begin(), read.shape.begin() + 2);
    return out;
  }

  bool is_gradient, is_average;
  bool count_padding = false;
  int64_t divisor = 0;
  Tensor read;  // The input, or the gradient.
  Ints sizes;
  Pools pools;
};

// Allows for a division of each term, or of the total.
Estimate divided(Estimate total, Number magnitude, Dtype dtype) {
  if (!std::isfinite(total.value)) return {total.value};
  const Dtype in = computed_in(dtype);
  return {total.value, total.error + 3 * epsilon(in) * magnitude + least_normal(in)};
}

std::vector<Expected> expect_maxima(std::string_view op, const Args& args) {
  const Pooling call(op, args);
  const Dtype dtype = call.read.dtype;
  const Numbers values = call.read.values();
  std::vector<Expected> results = {call.result(0, dtype), call.result(1, kI64)};
  for (int64_t channel = 0; channel < call.channels(); ++channel) {
    for (const Pooled& window : call.pools.all) {
      Number best = floating(dtype) ? -kInf : lowest(dtype);
      int64_t place = -1;
      for (const int64_t at : window.members) {
        const Number value = values[channel * count_of(call.sizes) + at];
        if (place < 0 || value > best || std::isnan(value)) best = value, place = at;
      }
      results[0].elements.push_back({best, best == 0 ? kEitherZero : 0});
      results[1].elements.push_back({static_cast<Number>(place)});
    }
  }
  if (op == "max_pool") results.pop_back();
  return results;
}

std::vector<Expected> expect_averages(std::string_view op, const Args& args) {
  const Pooling call(op, args);
  const Numbers values = call.read.values();
  Expected out = call.result(0, call.read.dtype);
  for (int64_t channel = 0; channel < call.channels(); ++channel) {
    for (const Pooled& window : call.pools.all) {
      Sum sum(out.dtype);
      for (const int64_t at : window.members) sum.add(values[channel * count_of(call.sizes) + at]);
      const auto [total, error] = sum.estimate();
      const Number divisor = call.divisor_of(window);
      const Number mean = total / divisor;
      out.elements.push_back(divided({mean, error / std::abs(divisor)}, std::abs(mean), out.dtype));
    }
  }
  return {out};
}

std::vector<Expected> expect_pool_gradient(std::string_view op, const Args& args) {
  const Pooling call(op, args);
  const Numbers gradient = call.read.values();
  const Numbers picks = call.is_average ? Numbers{} : args[2].tensor.values();
  Expected out = call.result(0, call.read.dtype);
  size_t next = 0;
  for (int64_t channel = 0; channel < call.channels(); ++channel) {
    std::vector<Sum> sums(count_of(call.sizes), Sum(out.dtype));
    Numbers magnitudes(sums.size());
    for (const Pooled& window : call.pools.all) {
      const Number share = gradient[next] / (call.is_average ? call.divisor_of(window) : 1);
      for (const int64_t at : window.members) {
        if (!call.is_average && picks[next] != at) continue;
        sums[at].add(share);
        magnitudes[at] += call.is_average ? std::abs(share) : 0;
      }
      ++next;
    }
    for (size_t at = 0; at < sums.size(); ++at) {
      out.elements.push_back(divided(sums[at].estimate(), magnitudes[at], out.dtype));
    }
  }
  return {out};
}

}  // namespace

std::vector<Reference> pooling_references() {
  return {{"max_pool", expect_maxima},
          {"max_pool_indices", expect_maxima},
          {"adaptive_max_pool", expect_maxima},
          {"average_pool", expect_averages},
          {"adaptive_average_pool", expect_averages},
          {"max_pool_gradient", expect_pool_gradient},
          {"average_pool_gradient", expect_pool_gradient},
          {"adaptive_max_pool_gradient", expect_pool_gradient},
          {"adaptive_average_pool_gradient", expect_pool_gradient}};
}

}  // namespace tenon::optest
