// attention: a block of queries meets one block of keys after another, and what it has gathered so
// far is rescaled whenever a larger score turns up. So memory does not grow with the keys.
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "convert.hpp"
#include "element_loops.hpp"
#include "kernels.hpp"
#include "product.hpp"
#include "thread_pool.hpp"
#include "vector_loops.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

enum Argument : uint8_t { kOut, kQuery, kKey, kValue, kMask, kLengths, kCausal, kScale };

constexpr int64_t kQueryBlock = 128;
constexpr int64_t kKeyBlock = 512;
static_assert(kKeyBlock <= kTile && kKeyBlock <= kMaxSide);

// The last two axes of a tensor that broadcasts to rank 4.
Matrix head_of(const tenon_tensor& tensor, int64_t batch, int64_t head) {
  const auto stride = [&](uint32_t axis) { return broadcast_stride(tensor, 4, axis); };
  return {element_at(tensor.address, batch * stride(0) + head * stride(1), tensor.dtype),
          tensor.dtype, stride(2), stride(3)};
}

// As the call gives it, which may be out of range.
int64_t given_length(const tenon_call& call, int64_t batch) {
  const tenon_tensor* lengths = optional_tensor(call, kLengths);
  if (lengths == nullptr) return tensor(call, kKey).shape[2];
  return load_as<int64_t>(element_at(lengths->address, batch * lengths->strides[0], lengths->dtype),
                          lengths->dtype);
}

class Attention {
 public:
  explicit Attention(const tenon_call& call)
      : heads_(tensor(call, kOut).shape[1]),
        queries_(tensor(call, kOut).shape[2]),
        width_(tensor(call, kOut).shape[3]),
        depth_(tensor(call, kQuery).shape[3]),
        keys_(tensor(call, kKey).shape[2]),
        heads_per_key_(heads_ / tensor(call, kKey).shape[1]),
        causal_(call.args[kCausal].as.integer != 0),
        scale_(call.args[kScale].kind == TENON_ARG_FLOAT
                   ? call.args[kScale].as.real
                   : 1 / std::sqrt(static_cast<double>(depth_))) {
    if (const tenon_tensor* mask = optional_tensor(call, kMask)) {
      const tenon_dtype compute = compute_dtype(tensor(call, kOut).dtype);
      mask_reader_ = Reader(mask->dtype, mask->dtype == TENON_BOOL ? mask->dtype : compute);
      add_ = element_function("add", compute).loop;
    }
  }

  void run(const tenon_call& call) const {
    const int64_t batches = tensor(call, kOut).shape[0];
    int64_t longest = 0;
    bool fault = false;
    for (int64_t batch = 0; batch < batches; ++batch) {
      const int64_t length = given_length(call, batch);
      fault = fault || length < 0 || length > keys_;
      longest = std::max(longest, std::min(length, keys_));
    }
    const int64_t down = divide_up(queries_, kQueryBlock);
    const int64_t across = divide_up(width_, kMaxSide);
    const int64_t cost = std::min(queries_, kQueryBlock) * std::min(longest + 8, kGrain) *
                         std::min(depth_ + width_, kGrain);
    parallel_for(batches * heads_ * down * across, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t head = task / across / down;
        const Block block = {head / heads_, head % heads_, task / across % down * kQueryBlock,
                             task % across * kMaxSide};
        if (tensor(call, kOut).dtype == TENON_F64) {
          attend<double>(call, block);
        } else {
          attend<float>(call, block);
        }
      }
    });
    if (fault) report_fault(call);
  }

 private:
  // Where a part of the output starts.
  struct Block {
    int64_t batch;
    int64_t head;
    int64_t query;
    int64_t column;
  };

  // The softmax of one query so far: its largest score, and the sum of exp(score - top).
  template <class T>
  struct Running {
    T top = -std::numeric_limits<T>::infinity();
    double total = 0;
  };

  template <class T>
  void attend(const tenon_call& call, const Block& block) const {
    const int64_t rows = std::min(kQueryBlock, queries_ - block.query);
    const int64_t columns = std::min(kMaxSide, width_ - block.column);
    const int64_t length = std::clamp<int64_t>(given_length(call, block.batch), 0, keys_);
    const auto keys_seen_by = [&](int64_t row) {
      return causal_ ? length - queries_ + block.query + row + 1 : length;
    };
    const auto matrix = [&](Argument argument) {
      const bool shared = argument == kKey || argument == kValue;
      return head_of(tensor(call, argument), block.batch,
                     shared ? block.head / heads_per_key_ : block.head);
    };
    const RowLoops<T>& loops = vector_loops().rows<T>();
    Workspace workspace;
    T* scores = workspace.take<T>(rows * kKeyBlock);
    T* sums = workspace.take<T>(rows * columns);
    std::fill_n(sums, rows * columns, 0);
    std::array<Running<T>, kQueryBlock> running;

    for (int64_t key = 0; key < keys_seen_by(rows - 1); key += kKeyBlock) {
      const int64_t count = std::min(kKeyBlock, keys_seen_by(rows - 1) - key);
      std::fill_n(scores, rows * count, 0);
      add_product(scores, rows, count, depth_, matrix(kQuery).from(block.query, 0),
                  matrix(kKey).from(key, 0).transposed());
      for (int64_t row = 0; row < rows; ++row) {
        T* line = scores + row * count;
        const int64_t seen = std::clamp<int64_t>(keys_seen_by(row) - key, 0, count);
        loops.rescale(line, line, 0, static_cast<T>(scale_), 0, seen);
        if (add_ != nullptr) apply_mask(line, matrix(kMask).from(block.query + row, key), seen);
        const int64_t weighed = weigh(line, seen, running[row], sums + row * columns, columns);
        std::fill(line + weighed, line + count, 0);
      }
      add_product(sums, rows, columns, count, dense_matrix(scores, count),
                  matrix(kValue).from(key, block.column));
    }

    for (int64_t row = 0; row < rows; ++row) {
      T* line = sums + row * columns;
      if (running[row].total == 0) {
        std::fill_n(line, columns, 0);
      } else {
        loops.rescale(line, line, 0, static_cast<T>(1 / running[row].total), 0, columns);
      }
    }
    copy_matrix(matrix(kOut).from(block.query, block.column), dense_matrix(sums, columns), rows,
                columns);
  }

  template <class T>
  void apply_mask(T* scores, const Matrix& mask, int64_t count) const {
    Tile tile;
    const void* const inputs[] = {
        scores, mask_reader_.read(mask.start, 0, mask.column_stride, count, tile)};
    if (mask.dtype != TENON_BOOL) {
      add_(scores, inputs, count);
      return;
    }
    const auto* attends = static_cast<const uint8_t*>(inputs[1]);
    for (int64_t i = 0; i < count; ++i) {
      scores[i] = attends[i] != 0 ? scores[i] : -std::numeric_limits<T>::infinity();
    }
  }

  // Turns scores into weights, and brings the earlier `sums` to their scale. Returns how many it
  // turned: none while every score has been -inf.
  template <class T>
  static int64_t weigh(T* scores, int64_t count, Running<T>& running, T* sums, int64_t columns) {
    const RowLoops<T>& loops = vector_loops().rows<T>();
    const T top = loops.max(scores, count);
    if (!(top <= running.top)) {
      const T shrink = std::exp(running.top - top);
      loops.rescale(sums, sums, 0, shrink, 0, columns);
      running = {top, running.total * shrink};
    }
    if (running.top == -std::numeric_limits<T>::infinity()) return 0;
    running.total += loops.exp_and_sum(scores, scores, running.top, count);
    return count;
  }

  int64_t heads_;
  int64_t queries_;
  int64_t width_;
  int64_t depth_;
  int64_t keys_;
  int64_t heads_per_key_;
  bool causal_;
  double scale_;
  Reader mask_reader_;
  ElementLoop add_ = nullptr;  // Null if the call has no mask.
};

}  // namespace

void add_attention(KernelList& list) { list.add<Attention>("attention"); }

}  // namespace tenon::host
