// What attention and its gradient share: the scores of a block of queries and keys, and dropout.
#pragma once

#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "convert.hpp"
#include "element_loops.hpp"
#include "kernels.hpp"
#include "ops/families/attention/arguments.hpp"
#include "product.hpp"
#include "tile_product.hpp"
#include "vector_loops.hpp"
#include "workspace.hpp"

namespace tenon::host {

// add_product() for weights `a`, which have no gaps. They are first rounded to bf16 if the call
// allows that, and if the product is quicker for it.
template <class T>
void add_weighted(const tenon_call& call, T* c, int64_t m, int64_t n, int64_t k, const Matrix& a,
                  const Matrix& b) {
  if ((call.flags & TENON_CALL_ALLOW_HALF_WEIGHTS) == 0 ||
      tile_loop_for(m, n, k, TENON_BF16, b.dtype) == nullptr) {
    return add_product(c, m, n, k, a, b);
  }
  Workspace workspace;
  const Matrix rounded = {workspace.take<BF16>(m * k), TENON_BF16, a.row_stride, a.column_stride};
  converter(TENON_BF16, a.dtype)(rounded.start, 1, a.start, 1, m * k);
  add_product(c, m, n, k, rounded, b);
}

class AttentionScores : protected ops::AttentionCall {
 public:
  explicit AttentionScores(const tenon_call& call)
      : AttentionCall(call), compute_(compute_dtype(tensor(call, at.query).dtype)) {
    if (const tenon_tensor* mask = optional_tensor(call, at.mask)) {
      mask_reader_ = Reader(mask->dtype, mask->dtype == TENON_BOOL ? mask->dtype : compute_);
      add_ = element_function("add", compute_).loop;
    }
    draws_.f32 = tenon_uniform_range_f32(TENON_F32, 0, 1);
  }

 protected:
  static constexpr int64_t kQueryBlock = 128;
  static constexpr int64_t kKeyBlock = 512;
  static_assert(kKeyBlock <= kTile && kKeyBlock <= kMaxSide);

  // Some queries of one head.
  struct Queries {
    int64_t batch, head, first, count;
    int64_t length;  // Of the keys in use.
  };

  Queries queries_from(const tenon_call& call, int64_t batch, int64_t head, int64_t first) const {
    return {batch, head, first, std::min(kQueryBlock, q - first),
            std::clamp<int64_t>(given_length(call, batch), 0, s)};
  }

  // The most keys that a batch uses. It reports a length that is out of range.
  int64_t check_lengths(const tenon_call& call) const {
    int64_t longest = 0;
    for (int64_t batch = 0; batch < b; ++batch) {
      const int64_t length = given_length(call, batch);
      if (length < 0 || length > s) report_fault(call);
      longest = std::max(longest, std::min(length, s));
    }
    return longest;
  }

  // How many keys of the block from `key` on a query sees.
  int64_t keys_seen(const Queries& queries, int64_t row, int64_t key) const {
    const int64_t up_to = queries.first + row + 1 + (top_left ? 0 : queries.length - q);
    const int64_t end = causal ? std::min(up_to, queries.length) : queries.length;
    return std::clamp<int64_t>(end - key, 0, kKeyBlock);
  }

  // The last two axes of a tensor that broadcasts to rank 4.
  static Matrix head_of(const tenon_tensor& heads, int64_t batch, int64_t head) {
    const auto stride = [&](uint32_t axis) { return broadcast_stride(heads, 4, axis); };
    return {element_at(heads.address, batch * stride(0) + head * stride(1), heads.dtype),
            heads.dtype, stride(2), stride(3)};
  }
  // Of an argument with a row for each query, and of one with a row for each key.
  static Matrix query_rows(const tenon_call& call, uint32_t arg, const Queries& queries) {
    return head_of(tensor(call, arg), queries.batch, queries.head).from(queries.first, 0);
  }
  Matrix key_rows(const tenon_call& call, uint32_t arg, const Queries& queries, int64_t key) const {
    return head_of(tensor(call, arg), queries.batch, queries.head / sharing).from(key, 0);
  }

  template <class T>
  static T& statistic(const tenon_tensor& all, const Queries& queries, int64_t row) {
    return static_cast<T*>(
        all.address)[queries.batch * all.strides[0] + queries.head * all.strides[1] +
                     (queries.first + row) * all.strides[2]];
  }

  // Fills `scores` for `count` keys. Each row is then finished by scale_and_mask().
  template <class T>
  void multiply(const tenon_call& call, const Queries& queries, int64_t key, int64_t count,
                T* scores) const {
    std::fill_n(scores, queries.count * count, 0);
    add_product(scores, queries.count, count, d, query_rows(call, at.query, queries),
                key_rows(call, at.key, queries, key).transposed());
  }

  // Gives how many scores of the row are those of keys that it sees.
  template <class T>
  int64_t scale_and_mask(const tenon_call& call, const Queries& queries, int64_t row, int64_t key,
                         T* scores) const {
    const int64_t count = keys_seen(queries, row, key);
    vector_loops().rows<T>().rescale(scores, scores, 0, static_cast<T>(scale), 0, count);
    if (add_ == nullptr) return count;
    const Matrix mask = query_rows(call, at.mask, queries).from(row, key);
    Tile tile;
    const void* const inputs[] = {
        scores, mask_reader_.read(mask.start, 0, mask.column_stride, count, tile)};
    if (mask.dtype != TENON_BOOL) {
      add_(scores, inputs, count);
      return count;
    }
    const auto* attends = static_cast<const uint8_t*>(inputs[1]);
    for (int64_t i = 0; i < count; ++i) {
      scores[i] = attends[i] != 0 ? scores[i] : -std::numeric_limits<T>::infinity();
    }
    return count;
  }

  // Calls `use(i, factor)` with what dropout makes of the weight of key `key` + i, for `count`
  // keys.
  template <class T, class Use>
  void with_dropout(const tenon_call& call, const Queries& queries, int64_t row, int64_t key,
                    int64_t count, const Use& use) const {
    if (!dropout) {
      for (int64_t i = 0; i < count; ++i) use(i, 1);
      return;
    }
    const int64_t number = (queries.batch * h + queries.head) * q + queries.first + row;
    float draws[kKeyBlock];
    vector_loops().f32_random(
        draws, draws_, *static_cast<const uint64_t*>(tensor(call, at.state).address),
        counter(call) + first_block() + number * dropout.row_blocks + key / 4, (count + 3) / 4);
    const auto limit = static_cast<float>(dropout.limit);
    const auto factor = static_cast<T>(dropout.factor);
    for (int64_t i = 0; i < count; ++i) use(i, draws[i] < limit ? 0 : factor);
  }

  uint64_t& counter(const tenon_call& call) const {
    const tenon_tensor& state = tensor(call, at.state);
    return static_cast<uint64_t*>(state.address)[state.strides[0]];
  }

  bool in_f64() const { return compute_ == TENON_F64; }

 private:
  // As the call gives it, which may be out of range.
  int64_t given_length(const tenon_call& call, int64_t batch) const {
    const tenon_tensor* lengths = optional_tensor(call, at.lengths);
    if (lengths == nullptr) return s;
    return load_as<int64_t>(
        element_at(lengths->address, batch * lengths->strides[0], lengths->dtype), lengths->dtype);
  }

  tenon_dtype compute_;
  Reader mask_reader_;
  ElementLoop add_ = nullptr;  // Null if the call has no mask.
  Distribution draws_{};
};

}  // namespace tenon::host
