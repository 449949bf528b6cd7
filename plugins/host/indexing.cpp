// gather, gather_rows and scatter_rows.
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "convert.hpp"
#include "kernels.hpp"
#include "thread_pool.hpp"
#include "walk.hpp"

namespace tenon::host {
namespace {

int64_t index_at(const tenon_tensor& indices, int64_t position) {
  const int64_t offset = position * indices.strides[0];
  if (indices.dtype == TENON_I32) return static_cast<const int32_t*>(indices.address)[offset];
  return static_cast<const int64_t*>(indices.address)[offset];
}

// Copies a row of one tensor to a row of another.
class RowMover {
 public:
  RowMover(const tenon_tensor& to, const tenon_tensor& from) {
    for (uint32_t axis = 1; axis < to.rank; ++axis) {
      lines_.add({to.shape[axis], {to.strides[axis], from.strides[axis]}});
    }
    // Without elements the sizes may multiply to anything.
    if (element_count(to) == 0) return;
    line_ = lines_.sort().merge().pop();
    line_count_ = lines_.count();
  }

  int64_t cost() const { return line_count_ * line_.size + 16; }

  void copy(const tenon_tensor& to, int64_t to_row, const tenon_tensor& from,
            int64_t from_row) const {
    for (int64_t line = 0; line < line_count_; ++line) {
      const auto offsets = lines_.offsets(line);
      move_elements(element_at(to.address, to_row * to.strides[0] + offsets[0], to.dtype),
                    line_.strides[0],
                    element_at(from.address, from_row * from.strides[0] + offsets[1], to.dtype),
                    line_.strides[1], line_.size, element_bytes(to.dtype));
    }
  }

  // Sets every element of a row to the one at `value`.
  void fill(const tenon_tensor& to, int64_t row, const void* value) const {
    for (int64_t line = 0; line < line_count_; ++line) {
      move_elements(element_at(to.address, row * to.strides[0] + lines_.offsets(line)[0], to.dtype),
                    line_.strides[0], value, 0, line_.size, element_bytes(to.dtype));
    }
  }

 private:
  Loops<2> lines_;
  Loops<2>::Axis line_;
  int64_t line_count_ = 0;
};

class Gather {
 public:
  explicit Gather(const tenon_call& call)
      : mover_(tensor(call, 0), tensor(call, 1)),
        ranged_(call.args[3].kind == TENON_ARG_INTS),
        start_(ranged_ ? call.args[3].as.integers[0] : 0),
        length_(ranged_ ? call.args[3].as.integers[1] : tensor(call, 1).shape[0]),
        zero_(element_bytes(tensor(call, 0).dtype)) {}

  void run(const tenon_call& call) const {
    const tenon_tensor& out = tensor(call, 0);
    const tenon_tensor& table = tensor(call, 1);
    const tenon_tensor& indices = tensor(call, 2);
    std::atomic<bool> fault = false;
    parallel_for(indices.shape[0], mover_.cost(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        int64_t row = 0;
        if (!__builtin_sub_overflow(index_at(indices, i), start_, &row) && row >= 0 &&
            row < length_) {
          mover_.copy(out, i, table, row);
        } else {
          if (!ranged_) fault.store(true, std::memory_order_relaxed);
          mover_.fill(out, i, zero_.data());
        }
      }
    });
    if (fault) report_fault(call);
  }

 private:
  RowMover mover_;
  bool ranged_;
  int64_t start_;
  int64_t length_;
  std::vector<std::byte> zero_;  // One element.
};

class Scatter {
 public:
  explicit Scatter(const tenon_call& call) : first_(tensor(call, 0), tensor(call, 1)) {
    if (optional_tensor(call, 3) != nullptr) second_.emplace(tensor(call, 3), tensor(call, 4));
  }

  void run(const tenon_call& call) const {
    const tenon_tensor& indices = tensor(call, 2);
    const int64_t count = indices.shape[0];
    const int64_t table_rows = tensor(call, 0).shape[0];
    bool fault = false;
    for (int64_t i = 0; i < count; ++i) {
      fault = fault || index_at(indices, i) < 0 || index_at(indices, i) >= table_rows;
    }
    // Indices may repeat, so each row of the table belongs to one part. Every part reads them all.
    const int64_t cost = first_.cost() + (second_ ? second_->cost() : 0);
    const int64_t parts = count < 2 * kGrain / cost ? 1 : ThreadPool::shared().threads();
    parallel_for(parts, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = index_at(indices, i);
        if (row < 0 || row >= table_rows) continue;
        if (const int64_t owner = row / kRowsTogether % parts; owner < begin || owner >= end) {
          continue;
        }
        first_.copy(tensor(call, 0), row, tensor(call, 1), i);
        if (second_) second_->copy(tensor(call, 3), row, tensor(call, 4), i);
      }
    });
    if (fault) report_fault(call);
  }

 private:
  static constexpr int64_t kRowsTogether = 16;  // Short rows share cache lines.

  RowMover first_;
  std::optional<RowMover> second_;
};

class GatherAlong {
 public:
  explicit GatherAlong(const tenon_call& call)
      : axis_(front_axis(call.args[3].as.integer, tensor(call, kOut).rank)),
        walk_(loops_of(call)) {}

  void run(const tenon_call& call) const {
    std::atomic<bool> fault = false;
    visit_word(element_bytes(tensor(call, kOut).dtype), [&]<class Word>(Word) {
      walk_.run(2, [&](const auto& at, int64_t count) {
        const bool is_narrow = tensor(call, kIndices).dtype == TENON_I32;
        if (is_narrow ? move<Word, int32_t>(call, at, count) : move<Word, int64_t>(call, at, count))
          return;
        fault.store(true, std::memory_order_relaxed);
      });
    });
    if (fault) report_fault(call);
  }

 private:
  enum Operand : uint8_t { kOut, kTable, kIndices };

  Loops<3> loops_of(const tenon_call& call) const {
    tenon_tensor lines = tensor(call, kTable);
    if (element_count(lines) == 0) throw Error(TENON_DECLINED, "its table is empty");
    lines.strides[axis_] = 0;
    return Loops<3>::over({&tensor(call, kOut), &lines, &tensor(call, kIndices)});
  }

  // Gives whether every index was good.
  template <class Word, class Index>
  bool move(const tenon_call& call, const Walk<3>::Offsets& at, int64_t count) const {
    const tenon_tensor& whole = tensor(call, kTable);
    auto* out = static_cast<Word*>(tensor(call, kOut).address) + at[kOut];
    const auto* table = static_cast<const Word*>(whole.address) + at[kTable];
    const auto* indices = static_cast<const Index*>(tensor(call, kIndices).address) + at[kIndices];
    const auto [out_step, table_step, index_step] = walk_.strides();
    const int64_t pitch = whole.strides[axis_];
    const auto size = static_cast<uint64_t>(whole.shape[axis_]);
    if (index_step == 0 && static_cast<uint64_t>(*indices) < size) {
      move_elements(out, out_step, table + *indices * pitch, table_step, count, sizeof(Word));
      return true;
    }
    bool are_good = true;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = indices[i * index_step];
      if (static_cast<uint64_t>(index) < size) [[likely]] {
        out[i * out_step] = table[i * table_step + index * pitch];
      } else {
        out[i * out_step] = 0;
        are_good = false;
      }
    }
    return are_good;
  }

  uint32_t axis_;
  Walk<3> walk_;
};

}  // namespace

void add_indexing(KernelList& list) {
  list.add<GatherAlong>("gather");
  list.add<Gather>("gather_rows");
  list.add<Scatter>("scatter_rows");
}

}  // namespace tenon::host
