// The passes of a sort, and search_sorted.
#include "ops/families/catalog.hpp"
#include "ops/families/sorting/merges.hpp"

namespace tenon::ops::kernels {
namespace {

constexpr std::string_view kSorting =
#include "sorting_items.tn.inc"
    ;

// How many runs a pass merges. More take fewer launches, and more reads.
constexpr int64_t kFirstWays = 32;
constexpr int64_t kWays = 4;

}  // namespace

void add_sort(Passes& passes, const Stored& out, const Stored& out_places, const Stored& in,
              uint32_t axis, bool descending) {
  struct Runs {
    Stored values, places;
  };
  Runs from = {in, {}};
  std::array<Runs, 2> spare;  // They take turns. No pass stores more than the one before.
  int64_t size = in.size(axis);
  for (int64_t turn = 0, run = 1;; ++turn) {
    const int64_t group = std::min(run * (turn == 0 ? kFirstWays : kWays), size);
    const int64_t kept = std::min(group, out.size(axis));
    const int64_t stored = size / group * kept + std::min(size % group, kept);
    const bool is_last = group == size;
    if (!is_last && turn < 2) {
      const std::vector<int64_t> shape = in.shape_with(axis, stored);
      spare[turn] = {passes.scratch(in.dtype(), shape),
                     passes.scratch(place_dtype(in.size(axis)), shape)};
    }
    const Runs to = is_last ? Runs{out, out_places} : spare[turn % 2];
    Pass& pass = passes.add(kSorting, "merge_runs", in.dtype(), in.shape_with(axis, size));
    pass.line(to.values, axis).line(to.places, axis).line(from.values, axis).tensor(from.places);
    pass.record("Merge",
                {Integer::place(axis), size, run, group, kept, Integer::fixed(descending ? 1 : 0)});
    if (is_last) return;
    from = to;
    size = stored;
    run = kept;
  }
}

Description describe_search_sorted(const tenon_call& call) {
  const Stored out = Stored::of(call, 0);
  const Stored sorted = Stored::of(call, 1);
  const uint32_t axis = sorted.rank() - 1;
  Passes passes;
  Pass& pass = passes.add(kSorting, "search_line", sorted.dtype(), out.shape(), 16);
  pass.tensor(out).tensor(Stored::of(call, 2)).line(sorted, axis).integer(sorted.size(axis));
  pass.integer(Integer::fixed(call.args[3].as.integer));
  return passes;
}

}  // namespace tenon::ops::kernels
