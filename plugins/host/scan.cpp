// Runs a kernels::Scan, with totals in f64 or i64.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "convert.hpp"
#include "described.hpp"
#include "element_loops.hpp"
#include "rows.hpp"
#include "thread_pool.hpp"

namespace tenon::host {
namespace {

class ScanPlan final : public Described {
 public:
  ScanPlan(const tenon_call& call, const ops::kernels::Scan& scan)
      : rows_(tensor(call, 0), tensor(call, 1), scan.axis) {
    // Rows that interleave in memory, or are very short, advance side by side.
    if (rows_.starts.rank > 0) {
      const Loops<2>::Axis& next = rows_.starts.axes[rows_.starts.rank - 1];
      const bool interleaved = std::abs(next.strides[0]) < std::abs(rows_.row.strides[0]);
      if (next.size >= kShortRun && (interleaved || rows_.row.size < kShortRun)) {
        beside_ = rows_.starts.pop();
      }
    }
    const tenon_dtype dtype = tensor(call, 0).dtype;
    const tenon_dtype total = is_float(dtype) ? TENON_F64 : TENON_I64;
    reader_ = Reader(tensor(call, 1).dtype, dtype, total);
    writer_ = Writer(dtype, total);
    combine_ = element_function(scan.fold.function, total);
    identity_ = element_function(scan.fold.identity, total).loop;
  }

  void run(const tenon_call& call) const override {
    void* out = tensor(call, 0).address;
    const void* in = tensor(call, 1).address;
    const int64_t across = divide_up(beside_.size, kWidth);
    const int64_t cost = rows_.row.size * std::min(kWidth, beside_.size);
    parallel_for(rows_.starts.count() * across, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const auto start = rows_.starts.offsets(task / across);
        const int64_t first = task % across * kWidth;
        const int64_t to = start[0] + first * beside_.strides[0];
        const int64_t from = start[1] + first * beside_.strides[1];
        if (beside_.size == 1) {
          scan_along(out, to, in, from);
        } else {
          scan_across(out, to, in, from, std::min(kWidth, beside_.size - first));
        }
      }
    });
  }

 private:
  static constexpr int64_t kShortRun = 8;
  static constexpr int64_t kWidth = 256;

  void scan_along(void* out, int64_t out_start, const void* in, int64_t in_start) const {
    const auto [out_step, in_step] = rows_.row.strides;
    Tile tile;
    Tile running;
    alignas(8) std::byte total[8];
    identity_(total, nullptr, 1);
    for (int64_t done = 0; done < rows_.row.size; done += kTile) {
      const int64_t count = std::min(kTile, rows_.row.size - done);
      const void* x = reader_.read(in, in_start + done * in_step, in_step, count, tile);
      combine_.fold(total, running.bytes, x, count);
      writer_.write(out, out_start + done * out_step, out_step, count, running.bytes);
    }
  }

  void scan_across(void* out, int64_t out_start, const void* in, int64_t in_start,
                   int64_t width) const {
    const auto [out_step, in_step] = rows_.row.strides;
    Tile tile;
    Tile totals;
    identity_(totals.bytes, nullptr, width);
    for (int64_t done = 0; done < rows_.row.size; ++done) {
      const void* const operands[] = {totals.bytes, reader_.read(in, in_start + done * in_step,
                                                                 beside_.strides[1], width, tile)};
      combine_.loop(totals.bytes, operands, width);
      writer_.write(out, out_start + done * out_step, beside_.strides[0], width, totals.bytes);
    }
  }

  Rows rows_;
  Loops<2>::Axis beside_;  // The rows that advance together.
  Reader reader_;
  Writer writer_;
  ElementFunction combine_;
  ElementLoop identity_;
};

}  // namespace

std::unique_ptr<Described> make_plan(const tenon_call& call, const ops::kernels::Scan& scan) {
  return std::make_unique<ScanPlan>(call, scan);
}

}  // namespace tenon::host
