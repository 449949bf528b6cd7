// attention's gradient. The weights are computed again from the statistics, a block at a time. One
// thread makes all the sums of a key head, so their order is fixed.
#include <array>
#include <vector>

#include "attention.hpp"
#include "thread_pool.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

// A matrix to which products are added. It is kept as dense panels of kMaxSide columns.
template <class T>
class ProductSums {
 public:
  ProductSums(int64_t rows, int64_t columns)
      : rows_(rows), columns_(columns), sums_(static_cast<size_t>(rows * columns)) {}

  // Adds a[count, depth] * b[depth, columns] to the rows from `row` on.
  void add(const tenon_call& call, int64_t row, int64_t count, int64_t depth, const Matrix& a,
           const Matrix& b) {
    for_each_panel([&](T* panel, int64_t column, int64_t width) {
      add_weighted(call, panel + row * width, count, width, depth, a, b.from(0, column));
    });
  }

  void scale_into(const Matrix& out, double factor) {
    vector_loops().rows<T>().rescale(sums_.data(), sums_.data(), 0, static_cast<T>(factor), 0,
                                     rows_ * columns_);
    for_each_panel([&](T* panel, int64_t column, int64_t width) {
      copy_matrix(out.from(0, column), dense_matrix(panel, width), rows_, width);
    });
  }

 private:
  template <class Visit>
  void for_each_panel(const Visit& visit) {
    for (int64_t column = 0; rows_ > 0 && column < columns_; column += kMaxSide) {
      visit(sums_.data() + column * rows_, column, std::min(kMaxSide, columns_ - column));
    }
  }

  int64_t rows_, columns_;
  std::vector<T> sums_;
};

class AttentionGradient : AttentionScores {
 public:
  using AttentionScores::AttentionScores;

  void run(const tenon_call& call) const { in_f64() ? run_in<double>(call) : run_in<float>(call); }

 private:
  template <class T>
  void run_in(const tenon_call& call) const {
    const int64_t cost =
        std::min(q, kGrain) * std::min(check_lengths(call) + 8, kGrain) * std::min(d + e, kGrain);
    parallel_for(b * g, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) sum_key_head<T>(call, task / g, task % g);
    });
    const tenon_tensor* out_mask = optional_tensor(call, at.kOutMask);
    if (out_mask == nullptr) return;
    std::array<int64_t, 4> sizes = {1, 1, 1, 1};
    std::ranges::copy(shape_of(*out_mask), sizes.end() - out_mask->rank);
    const int64_t down = divide_up(sizes[2], kQueryBlock);
    parallel_for(sizes[0] * sizes[1] * down, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t head = task / down;
        sum_mask_rows<T>(call, sizes,
                         {head / sizes[1], head % sizes[1], task % down * kQueryBlock});
      }
    });
  }

  template <class T>
  void sum_key_head(const tenon_call& call, int64_t batch, int64_t key_head) const {
    ProductSums<T> of_keys(s, d), of_values(s, e);
    for (int64_t head = key_head * sharing; head < (key_head + 1) * sharing; ++head) {
      for (int64_t first = 0; first < q; first += kQueryBlock) {
        const Queries queries = queries_from(call, batch, head, first);
        const int64_t rows = queries.count;
        ProductSums<T> of_queries(rows, d);
        for_each_block<T>(call, queries, [&](int64_t key, int64_t count, T* weights, T* slopes) {
          of_values.add(call, key, count, rows, dense_matrix(weights, count).transposed(),
                        query_rows(call, at.kGradient, queries));
          of_keys.add(call, key, count, rows, dense_matrix(slopes, count).transposed(),
                      query_rows(call, at.query, queries));
          of_queries.add(call, 0, rows, count, dense_matrix(slopes, count),
                         key_rows(call, at.key, queries, key));
        });
        of_queries.scale_into(query_rows(call, at.kOut, queries), scale);
      }
    }
    of_keys.scale_into(head_of(tensor(call, at.kOutKey), batch, key_head), scale);
    of_values.scale_into(head_of(tensor(call, at.kOutValue), batch, key_head), 1);
  }

  // Makes the mask's gradient for a block of rows, from a batch, a head and a row on. An axis whose
  // size is 1 gets the sum along it.
  template <class T>
  void sum_mask_rows(const tenon_call& call, const std::array<int64_t, 4>& sizes,
                     const std::array<int64_t, 3>& from) const {
    const auto end = [&](size_t axis, int64_t all) {
      return sizes[axis] == 1 ? all : from[axis] + 1;
    };
    const int64_t rows = std::min(kQueryBlock, sizes[2] - from[2]);
    const int64_t row_step = sizes[2] == 1 ? 0 : sizes[3], key_step = sizes[3] == 1 ? 0 : 1;
    std::vector<T> sums(static_cast<size_t>(rows * sizes[3]));
    for (int64_t batch = from[0]; batch < end(0, b); ++batch) {
      for (int64_t head = from[1]; head < end(1, h); ++head) {
        for (int64_t first = from[2]; first < end(2, q); first += kQueryBlock) {
          const Queries queries = queries_from(call, batch, head, first);
          for_each_block<T>(call, queries, [&](int64_t key, int64_t count, T*, const T* slopes) {
            for (int64_t row = 0; row < queries.count; ++row) {
              T* line = sums.data() + row * row_step + key * key_step;
              for (int64_t i = 0; i < count; ++i) line[i * key_step] += slopes[row * count + i];
            }
          });
        }
      }
    }
    copy_matrix(head_of(tensor(call, at.kOutMask), from[0], from[1]).from(from[2], 0),
                dense_matrix(sums.data(), sizes[3]), rows, sizes[3]);
  }

  // Calls `visit(key, count, weights, slopes)` for each block of keys that the queries see. The
  // weights are those after dropout, and the slopes are the gradients of the scores.
  template <class T, class Visit>
  void for_each_block(const tenon_call& call, const Queries& queries, const Visit& visit) const {
    const int64_t rows = queries.count;
    const Matrix gradient = query_rows(call, at.kGradient, queries);
    std::array<T, kQueryBlock> mean_slopes{};
    for (int64_t row = 0; row < rows; ++row) {
      add_product(&mean_slopes[row], 1, 1, e, gradient.from(row, 0),
                  query_rows(call, at.kResult, queries).from(row, 0).transposed());
    }
    Workspace workspace;
    T* weights = workspace.take<T>(rows * kKeyBlock);
    T* slopes = workspace.take<T>(rows * kKeyBlock);
    for (int64_t key = 0; keys_seen(queries, rows - 1, key) > 0; key += kKeyBlock) {
      const int64_t count = keys_seen(queries, rows - 1, key);
      multiply(call, queries, key, count, weights);
      std::fill_n(slopes, rows * count, 0);
      add_product(slopes, rows, count, e, gradient,
                  key_rows(call, at.value, queries, key).transposed());
      for (int64_t row = 0; row < rows; ++row) {
        T* weight = weights + row * count;
        T* slope = slopes + row * count;
        const T centre = statistic<T>(tensor(call, at.kStatistics), queries, row);
        const bool sees_none = centre == -std::numeric_limits<T>::infinity();
        const int64_t seen = sees_none ? 0 : scale_and_mask(call, queries, row, key, weight);
        vector_loops().rows<T>().exp_and_sum(weight, weight, centre, seen);
        const T mean = mean_slopes[row];
        with_dropout<T>(call, queries, row, key, seen, [&](int64_t i, T factor) {
          slope[i] = weight[i] * (slope[i] * factor - mean);
          weight[i] *= factor;
        });
        std::fill(weight + seen, weight + count, 0);
        std::fill(slope + seen, slope + count, 0);
      }
      visit(key, count, weights, slopes);
    }
  }
};

}  // namespace

void add_attention_gradient(KernelList& list) { list.add<AttentionGradient>("attention_gradient"); }

}  // namespace tenon::host
