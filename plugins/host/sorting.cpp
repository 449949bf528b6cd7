// sort and top_k: each thread takes whole lines, and sorts integer keys with their places.
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "kernels.hpp"
#include "thread_pool.hpp"

namespace tenon::host {
namespace {

// Its order is that of the elements.
template <class T>
int64_t key_of(T element) {
  if constexpr (is_float(kDtypeOf<T>)) {
    const auto value = cast<double>(element);
    if (std::isnan(value)) return INT64_MAX;
    const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
    return value < 0 ? -magnitude : magnitude;
  } else {
    return cast<int64_t>(element);
  }
}

// A key and its place.
using Entry = std::pair<int64_t, int64_t>;
using Entries = std::vector<Entry>;

// A stable sort by each byte in turn, which passes over the bits in which the keys are alike. Of
// wide keys it takes only as many bits as tell most apart, and then sorts each run of ties.
void sort_by_digits(std::span<Entry> entries, std::span<Entry> spare) {
  constexpr size_t kFewEntries = 256;
  if (entries.size() < kFewEntries) return std::sort(entries.begin(), entries.end());
  const auto least = static_cast<uint64_t>(std::min_element(entries.begin(), entries.end())->first);
  uint64_t varying = 0;
  for (const auto& [key, place] : entries) varying |= key - least;
  const auto enough =
      static_cast<int>(round_up(static_cast<int>(std::bit_width(entries.size())) + 3, 8));
  const int ignored =
      std::popcount(varying) > enough + 24 ? static_cast<int>(std::bit_width(varying)) - enough : 0;
  std::span from = entries, to = spare.first(entries.size());
  for (varying = varying >> ignored << ignored; varying != 0; std::swap(from, to)) {
    const int shift = std::countr_zero(varying);
    varying &= ~(uint64_t{0xff} << shift);
    const auto digit = [&](const auto& entry) { return (entry.first - least) >> shift & 0xff; };
    std::array<size_t, 257> starts{};
    for (const auto& entry : from) ++starts[digit(entry) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const auto& entry : from) to[starts[digit(entry)]++] = entry;
  }
  if (from.data() != entries.data()) std::ranges::copy(from, entries.begin());
  const auto head = [&](size_t i) { return (entries[i].first - least) >> ignored; };
  for (size_t first = 0, end = 1; ignored != 0 && first < entries.size(); first = end++) {
    while (end < entries.size() && head(end) == head(first)) ++end;
    if (end - first > 1) sort_by_digits(entries.subspan(first, end - first), spare);
  }
}

class Sort {
 public:
  // `descending` follows the axis.
  Sort(const tenon_call& call, int axis_arg) : flip_(-call.args[axis_arg + 1].as.integer) {
    const tenon_tensor& in = tensor(call, kInput);
    const uint32_t axis = front_axis(call.args[axis_arg].as.integer, in.rank);
    for (uint32_t i = 0; i < in.rank; ++i) {
      const Loops<3>::Axis loop = {
          in.shape[i],
          {tensor(call, kSorted).strides[i], tensor(call, kPlaces).strides[i], in.strides[i]}};
      if (i == axis) {
        line_ = loop;
      } else {
        starts_.add(loop);
      }
    }
    kept_ = tensor(call, kSorted).shape[axis];
  }

  void run(const tenon_call& call) const {
    parallel_for(starts_.count(), 16 * line_.size, [&](int64_t begin, int64_t end) {
      Entries entries, spare;
      entries.reserve(room());
      visit_dtype(tensor(call, kInput).dtype, [&]<class T>(T) {
        for (int64_t line = begin; line < end; ++line) sort_line<T>(call, line, entries, spare);
      });
    });
  }

 private:
  enum { kSorted, kPlaces, kInput };

  size_t room() const { return std::min(line_.size, 2 * kept_ + 64); }

  // Gives the last key that is left.
  int64_t drop_excess(Entries& entries) const {
    std::nth_element(entries.begin(), entries.begin() + kept_ - 1, entries.end());
    entries.resize(kept_);
    return entries.back().first;
  }

  template <class T>
  void sort_line(const tenon_call& call, int64_t line, Entries& entries, Entries& spare) const {
    const auto at = starts_.offsets(line);
    const T* in = static_cast<const T*>(tensor(call, kInput).address) + at[kInput];
    const auto [out_pitch, place_pitch, pitch] = line_.strides;
    const size_t full = room();
    entries.clear();
    bool is_bounded = false;
    int64_t bound = 0;
    for (int64_t i = 0; i < line_.size; ++i) {
      const int64_t key = key_of(in[i * pitch]) ^ flip_;
      if (is_bounded && key >= bound) continue;
      if (entries.size() == full) {
        bound = drop_excess(entries);
        is_bounded = true;
      }
      entries.emplace_back(key, i);
    }
    if (kept_ == line_.size) {
      spare.resize(entries.size());
      sort_by_digits(entries, spare);
    } else {
      if (std::ssize(entries) > kept_) drop_excess(entries);
      std::sort(entries.begin(), entries.end());
    }
    T* out = static_cast<T*>(tensor(call, kSorted).address) + at[kSorted];
    int64_t* places = static_cast<int64_t*>(tensor(call, kPlaces).address) + at[kPlaces];
    for (int64_t i = 0; i < kept_; ++i) {
      out[i * out_pitch] = in[entries[i].second * pitch];
      places[i * place_pitch] = entries[i].second;
    }
  }

  int64_t flip_;  // All ones to descend.
  Loops<3> starts_;
  Loops<3>::Axis line_;
  int64_t kept_;
};

}  // namespace

void add_sorting(KernelList& list) {
  list.add<Sort, 3>("sort");
  list.add<Sort, 4>("top_k");
}

}  // namespace tenon::host
