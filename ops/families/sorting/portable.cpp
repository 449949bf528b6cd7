// sort and top_k. The host, with few threads, does better by a kernel of its own.
#include <algorithm>

#include "ops/codegen/expression.hpp"
#include "ops/families/sorting/merges.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kEntries =
#include "entries.tn.inc"
    ;
constexpr std::string_view kSortTiles =
#include "sort_tiles.tn.inc"
    ;
constexpr std::string_view kMergeTiles =
#include "merge_tiles.tn.inc"
    ;

// Sorts pieces of each line in shared memory, and then merges them in pairs.
class TileSort {
 public:
  TileSort(Plan& plan, const View& out, const View& places, const View& in, uint32_t axis,
           bool descending)
      : plan_(plan), out_(out), places_(places), in_(in), descending_(descending) {
    for (uint32_t next = 0; next < in.tensor.rank; ++next) {
      const Nest::Axis loop{in.size(next),
                            {out.stride(next), places.stride(next), in.stride(next)}};
      next == axis ? void(along_ = loop) : lines_.add(loop);
    }
    lines_.sort().merge();
    kept_ = out.size(axis);
    // The tile leaves some shared memory over.
    const Target& target = plan.target();
    while (each_ * target.threads * entry_words() * 8 >= target.shared_bytes) each_ /= 2;
  }

  void add_steps() {
    const int64_t tile = each_ * plan_.target().threads;
    int64_t size = along_.size;
    // While few are kept, the first of each piece are sorted again.
    while (size > tile && 4 * kept_ <= tile) size = sort_pieces(size, kept_);
    sort_pieces(size, size > tile ? tile : kept_);
    for (int64_t run = tile; run < size; run *= 2) merge(size, run);
  }

 private:
  int64_t entry_words() const { return in_.bytes() == 8 ? 2 : 1; }

  // It leaves `size` entries of each line, and reads those that the step before left.
  Step& add_step(std::string_view name, int64_t size, bool is_last) {
    const View from = spare_[turn_ ^ 1];
    View& to = spare_[turn_];
    turn_ ^= 1;
    // No step leaves more than the one before.
    if (!is_last && !to.present()) {
      to = plan_.scratch(TENON_I64, lines_.count() * size * entry_words());
    }
    Step& step = plan_.add_step(name, true);
    step.parameter("out", out_.binding).parameter("out_places", places_.binding);
    step.parameter("in", in_.binding).parameter("from", from.binding).parameter("to", to.binding);
    step.size("OUT_STRIDE", along_.strides[0]).size("PLACES_STRIDE", along_.strides[1]);
    step.size("IN_STRIDE", along_.strides[2]).size("TO_SIZE", size).nest("LINES", lines_, 3);
    step.constant("IN", in_.dtype()).constant("PLACES", places_.dtype()).constant("EACH", each_);
    step.constant("WIDE_KEYS", entry_words() == 2).word("FLIP", descending_ ? -1 : 0);
    return step.constant("FIRST", !from.present()).size("LAST", is_last).text(kEntries);
  }

  // Gives the size of a line after it.
  int64_t sort_pieces(int64_t size, int64_t kept) {
    const int64_t group = plan_.target().group_for(ceil_div(size, each_));
    const int64_t piece = group * each_, pieces = ceil_div(size, piece);
    const int64_t left = size / piece * kept + std::min(size % piece, kept);
    plan_.reach(static_cast<uint64_t>(lines_.count() * pieces * group));
    Step& step = add_step("sort_tiles", left, pieces == 1);
    step.size("SIZE", size).size("PIECES", pieces).size("KEPT", kept).group(group);
    step.text(kSortTiles).launch_threads(lines_.count() * pieces * group);
    return left;
  }

  void merge(int64_t size, int64_t run) {
    const int64_t threads = plan_.target().threads;
    const int64_t probes = std::min<int64_t>(threads / 2, 32);
    int64_t gap = 1;
    while (gap * probes <= std::min(run, kept_)) gap *= probes;
    const int64_t pieces = ceil_div(size, threads * each_);
    Step& step = add_step("merge_tiles", size, 2 * run >= size);
    step.size("SIZE", size).size("PIECES", pieces).size("KEPT", kept_).size("RUN", run);
    step.size("WIDEST_GAP", gap).text(kMergeTiles).launch(lines_.count() * pieces);
  }

  Plan& plan_;
  View out_, places_, in_;
  bool descending_;
  Nest lines_;
  Nest::Axis along_;
  int64_t kept_ = 0;
  int64_t each_ = 8;
  std::array<View, 2> spare_;  // They take turns.
  size_t turn_ = 0;
};

// `descending` follows the axis.
void plan_merges(Plan& plan, uint32_t axis_arg) {
  using kernels::Stored;
  plan.require_dtypes();
  const auto [out, places, in] = Stored::first<3>(plan.call());
  const uint32_t axis = front_axis(plan.arg(axis_arg).as.integer, in.rank());
  const bool descending = plan.arg(axis_arg + 1).as.integer != 0;
  // A CPU is slow at barriers in loops, and an entry has 32 bits for its place.
  if (!plan.target().is_cpu && plan.target().threads >= 4 && in.size(axis) < UINT32_MAX) {
    return TileSort(plan, plan.view(0), plan.view(1), plan.view(2), axis, descending).add_steps();
  }
  kernels::Passes passes;
  add_sort(passes, out, places, in, axis, descending);
  plan_passes(plan, passes);
}

}  // namespace

void plan_sort(Plan& plan) { plan_merges(plan, 3); }

void plan_top_k(Plan& plan) { plan_merges(plan, 4); }

}  // namespace tenon::ops::portable
