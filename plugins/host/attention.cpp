// attention: a block of queries meets one block of keys after another, and what it has gathered so
// far is rescaled whenever a larger score turns up. So memory does not grow with the keys.
#include "attention.hpp"

#include <array>
#include <cmath>

#include "thread_pool.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

class Attention : AttentionScores {
 public:
  using AttentionScores::AttentionScores;

  void run(const tenon_call& call) const {
    const int64_t down = divide_up(q, kQueryBlock);
    const int64_t across = divide_up(e, kMaxSide);
    const int64_t cost = std::min(q, kQueryBlock) * std::min(check_lengths(call) + 8, kGrain) *
                         std::min(d + e, kGrain);
    parallel_for(b * h * down * across, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t head = task / across / down;
        const Queries queries =
            queries_from(call, head / h, head % h, task / across % down * kQueryBlock);
        if (in_f64()) {
          attend<double>(call, queries, task % across * kMaxSide);
        } else {
          attend<float>(call, queries, task % across * kMaxSide);
        }
      }
    });
    if (dropout) counter(call) += dropout.blocks;
  }

 private:
  static constexpr int64_t kVectorPair = 32;

  // The softmax of one query so far: its largest score, and the sum of exp(score - top).
  template <class T>
  struct Running {
    T top = -std::numeric_limits<T>::infinity();
    double total = 0;
  };

  // Makes the output from `column` on.
  template <class T>
  void attend(const tenon_call& call, const Queries& queries, int64_t column) const {
    const int64_t rows = queries.count;
    const int64_t columns = std::min(kMaxSide, e - column);
    Workspace workspace;
    T* scores = workspace.take<T>(rows * kKeyBlock);
    T* sums = workspace.take<T>(rows * columns);
    std::fill_n(sums, rows * columns, 0);
    std::array<Running<T>, kQueryBlock> running;

    for (int64_t key = 0; keys_seen(queries, rows - 1, key) > 0; key += kKeyBlock) {
      const int64_t count = keys_seen(queries, rows - 1, key);
      multiply(call, queries, key, count, scores);
      for (int64_t row = 0; row < rows; ++row) {
        T* line = scores + row * count;
        const int64_t seen = scale_and_mask(call, queries, row, key, line);
        // Keys that weigh nothing fill the last vectors, which are slow to take lane by lane.
        const int64_t padded = std::min(count, divide_up(seen, kVectorPair) * kVectorPair);
        std::fill(line + seen, line + padded, -std::numeric_limits<T>::infinity());
        const int64_t weighed = weigh(line, padded, running[row], sums + row * columns, columns);
        with_dropout<T>(call, queries, row, key, weighed,
                        [&](int64_t i, T factor) { line[i] *= factor; });
        std::fill(line + weighed, line + count, 0);
      }
      add_weighted(call, sums, rows, columns, count, dense_matrix(scores, count),
                   key_rows(call, at.value, queries, key).from(0, column));
    }

    for (int64_t row = 0; row < rows; ++row) {
      T* line = sums + row * columns;
      const auto [top, total] = running[row];
      if (total == 0) {
        std::fill_n(line, columns, 0);
      } else {
        vector_loops().rows<T>().rescale(line, line, 0, static_cast<T>(1 / total), 0, columns);
      }
      if (at.out_statistics < call.arg_count && column == 0) {
        statistic<T>(tensor(call, at.out_statistics), queries, row) =
            static_cast<T>(top + std::log(total));
      }
    }
    copy_matrix(query_rows(call, at.kOut, queries).from(0, column), dense_matrix(sums, columns),
                rows, columns);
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
};

}  // namespace

void add_attention(KernelList& list) {
  list.add<Attention>("attention");
  list.add<Attention>("attention_statistics");
}

}  // namespace tenon::host
