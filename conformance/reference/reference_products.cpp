#include <algorithm>
#include <cmath>

#include "families.hpp"

namespace tenon::optest {
namespace {

Ints batch_of(const Tensor& matrices) { return {matrices.shape.begin(), matrices.shape.end() - 2}; }

Ints joined(Ints batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

// A key that a query sees: its score, and where its value starts.
struct Seen {
  Estimate score;
  const Number* value;
};

// Appends the mean of the values, weighted by the softmax of the scores.
void append_weighted(const std::vector<Seen>& keys, int64_t width, Expected& out) {
  const Number step = epsilon(computed_in(out.dtype));
  Number top = -kInf;
  for (const Seen& key : keys) top = std::max(top, key.score.value);

  // An error in a score is a relative error in its weight, and reaches the others by the total.
  std::vector<Estimate> weights;
  Number total = 0;
  Number total_error = 0;
  for (const Seen& key : keys) {
    const Number shifted = key.score.value - top;
    const Estimate weight = {std::exp(shifted), key.score.error + step * (4 - 2 * shifted)};
    total += weight.value;
    total_error += weight.value * weight.error;
    weights.push_back(weight);
  }
  const Number shared_error = total_error / total + 2 * summing_error(out.dtype, std::ssize(keys));

  for (int64_t column = 0; column < width; ++column) {
    Estimate mean = {0, kEitherZero};
    for (size_t j = 0; j < keys.size(); ++j) {
      const Number term = weights[j].value / total * keys[j].value[column];
      mean.value += term;
      mean.error += std::abs(term) * (weights[j].error + shared_error);
    }
    out.elements.push_back(mean);
  }
}

}  // namespace

Expected expect_matmul(const Args& args) {
  const Tensor& left = args[1].tensor;
  const Tensor& right = args[2].tensor;
  const Ints batch = broadcast_shape(batch_of(left), batch_of(right));
  const int64_t m = left.shape[left.rank() - 2];
  const int64_t k = left.shape.back();
  const int64_t n = right.shape.back();

  Expected out{.dtype = args[4].kind == Arg::kDtype ? args[4].dtype : left.dtype,
               .shape = joined(batch, m, n)};
  const Numbers a = left.broadcast_to(joined(batch, m, k)).values();
  const Numbers b =
      right.broadcast_to(joined(batch, k, n)).swap_axes(batch.size(), batch.size() + 1).values();
  const Numbers bias =
      args[3].kind == Arg::kTensor ? args[3].tensor.broadcast_to(out.shape).values() : Numbers();
  for (int64_t row = 0; row < count_of(batch) * m; ++row) {
    for (int64_t j = 0; j < n; ++j) {
      const int64_t column = row / m * n + j;
      Sum sum(out.dtype);
      for (int64_t i = 0; i < k; ++i) sum.add(a[row * k + i], b[column * k + i]);
      if (!bias.empty()) sum.add(bias[row * n + j]);
      out.elements.push_back(sum.estimate());
    }
  }
  return out;
}

Expected expect_attention(const Args& args) {
  const Ints& shape = args[1].tensor.shape;
  const int64_t heads = shape[1];
  const int64_t queries = shape[2];
  const int64_t depth = shape[3];
  const int64_t groups = args[3].tensor.shape[1];
  const int64_t slots = args[3].tensor.shape[2];
  const int64_t width = args[3].tensor.shape[3];
  const Numbers query = args[1].tensor.values();
  const Numbers key = args[2].tensor.values();
  const Numbers value = args[3].tensor.values();
  const Number scale = args[7].kind == Arg::kFloat ? args[7].real : 1 / std::sqrt(Number(depth));

  Numbers mask(shape[0] * heads * queries * slots, 0);
  if (args[4].kind == Arg::kTensor) {
    mask = args[4].tensor.broadcast_to({shape[0], heads, queries, slots}).values();
    if (args[4].tensor.dtype == kBool) {
      for (Number& entry : mask) entry = entry != 0 ? 0 : -kInf;
    }
  }
  const Numbers lengths =
      args[5].kind == Arg::kTensor ? args[5].tensor.values() : Numbers(shape[0], slots);

  Expected out{.dtype = args[1].tensor.dtype, .shape = {shape[0], heads, queries, width}};
  const Number step = epsilon(computed_in(out.dtype));
  const Number dot_error = summing_error(out.dtype, depth) + 4 * step;
  for (int64_t row = 0; row < shape[0] * heads * queries; ++row) {
    const int64_t batch = row / queries / heads;
    const int64_t group = batch * groups + row / queries % heads / (heads / groups);
    const auto length = static_cast<int64_t>(std::clamp<Number>(lengths[batch], 0, slots));
    out.fault = out.fault || length != lengths[batch];
    const int64_t last = args[6].integer != 0 ? length - queries + row % queries : length - 1;

    std::vector<Seen> seen;
    for (int64_t j = 0; j <= last; ++j) {
      const Number added = mask[row * slots + j];
      if (added == -kInf) continue;
      Estimate score = {added, 2 * step * std::abs(added)};
      for (int64_t i = 0; i < depth; ++i) {
        const Number term = query[row * depth + i] * key[(group * slots + j) * depth + i] * scale;
        score.value += term;
        score.error += std::abs(term) * dot_error;
      }
      seen.push_back({score, value.data() + (group * slots + j) * width});
    }
    append_weighted(seen, width, out);
  }
  return out;
}

}  // namespace tenon::optest
