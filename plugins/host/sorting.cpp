// sort and top_k: each thread takes whole lines, and sorts integer keys with their places.
#include <tenon/helpers/dtype.hpp>
#include <tenon/helpers/layout.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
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

// Each is a key and its place.
using Entries = std::vector<std::pair<int64_t, int64_t>>;

// A stable sort by each byte in turn. It passes over the bits in which the keys are alike.
void sort_by_digits(Entries& entries, Entries& spare) {
  const auto least = static_cast<uint64_t>(std::min_element(entries.begin(), entries.end())->first);
  uint64_t varying = 0;
  for (const auto& [key, place] : entries) varying |= key - least;
  spare.resize(entries.size());
  for (; varying != 0; entries.swap(spare)) {
    const int shift = std::countr_zero(varying);
    varying &= ~(uint64_t{0xff} << shift);
    const auto digit = [&](const auto& entry) { return (entry.first - least) >> shift & 0xff; };
    std::array<size_t, 257> starts{};
    for (const auto& entry : entries) ++starts[digit(entry) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const auto& entry : entries) spare[starts[digit(entry)]++] = entry;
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
  static constexpr int64_t kLongLine = 256;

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
    if (kept_ == line_.size && kept_ >= kLongLine) {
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
