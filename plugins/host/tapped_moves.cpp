#include "tapped_moves.hpp"

#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/guard.hpp>

#include <cstring>

#include "convert.hpp"
#include "kernels.hpp"
#include "thread_pool.hpp"

namespace tenon::host {

TappedMove::TappedMove(const tenon_call& call, std::vector<Taps> lists, double constant)
    : TappedPlan(lists),
      axes_(std::move(lists), {&tensor(call, 0), &tensor(call, 1)}),
      length_(axes_.x.count() * axes_.pixel.size) {
  using enum TappedAxes::Operand;
  const auto& [depth, pitches] = axes_.pixel;
  const TappedAxes::Axis& x = axes_.x;
  if ((depth > 1 && (pitches[kOut] != 1 || pitches[kIn] != 1)) ||
      (x.count() > 1 && x.strides[kOut] != depth) ||
      std::max(length_, x.size * std::abs(x.strides[kIn])) > INT32_MAX / 2) {
    throw Error(TENON_DECLINED, "its rows have gaps");
  }
  std::vector<Run> all;
  for (int64_t i = 0; i < x.count(); ++i) {
    const bool is_constant = x.of(i).empty();
    const Run run = {i * depth, is_constant ? i * depth : x.of(i)[0].line * x.strides[kIn], depth};
    std::vector<Run>& list = is_constant ? constants_ : all;
    if (!list.empty() && list.back().to + list.back().length == run.to &&
        list.back().from + list.back().length == run.from) {
      list.back().length += depth;
    } else {
      list.push_back(run);
    }
  }
  constexpr int64_t kLongRun = 8;
  for (const Run& run : all) {
    if (run.length >= kLongRun) runs_.push_back(run);
    for (int64_t i = 0; run.length < kLongRun && i < run.length; ++i) {
      singles_.emplace_back(run.to + i, run.from + i);
    }
  }
  const auto narrow = static_cast<float>(constant);
  const tenon_dtype dtype = tensor(call, 0).dtype;
  const bool by_f32 = is_half(dtype);
  converter(dtype, by_f32 ? TENON_F32 : TENON_F64)(
      constant_, 1, by_f32 ? static_cast<const void*>(&narrow) : &constant, 1, 1);
}

template <class Word>
void TappedMove::move_rows(Word* out, const Word* in, int64_t begin, int64_t end) const {
  Word constant;
  std::memcpy(&constant, constant_, sizeof(Word));
  const Word *last_source = nullptr, *last_row = nullptr;
  for (TappedAxes::Row row(axes_, begin); begin < end; ++begin, row.advance()) {
    Word* const to = out + row.offset(TappedAxes::kOut);
    const std::span z = axes_.z.of(row.z), y = axes_.y.of(row.y);
    if (z.empty() || y.empty()) {
      std::fill_n(to, length_, constant);
      continue;
    }
    const Word* const from = in + row.source(z[0], y[0]);
    if (std::exchange(last_source, from) == from) {
      std::copy_n(last_row, length_, to);
      continue;
    }
    last_row = to;
    for (const Run& run : runs_) std::copy_n(from + run.from, run.length, to + run.to);
    for (const Run& run : constants_) std::fill_n(to + run.to, run.length, constant);
#pragma GCC unroll 4
    for (const auto& [place, source] : singles_) to[place] = from[source];
  }
}

void TappedMove::run(const tenon_call& call) const {
  const tenon_tensor &out = tensor(call, 0), &in = tensor(call, 1);
  parallel_for(axes_.row_count(), length_ + 16, [&](int64_t begin, int64_t end) {
    visit_word(element_bytes(out.dtype), [&]<class Word>(Word) {
      move_rows(static_cast<Word*>(out.address), static_cast<const Word*>(in.address), begin, end);
    });
  });
}

}  // namespace tenon::host
