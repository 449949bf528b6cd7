// gather_rows and scatter_rows.
#include <algorithm>
#include <bit>

#include "ops/src/portable/plan.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kMoveRows =
#include "move_rows.tn.inc"
    ;

// With more axes than this in both pairs together, their strides do not fit one launch.
constexpr uint32_t kMaxAxesOfTwoPairs = 20;

// The threads of one pair, as move_rows.tn describes them.
struct Items {
  void define(Step& step, const std::string& suffix) const {
    step.nest("ITEMS" + suffix, loops, 3).size("TABLE_STRIDE" + suffix, table_stride);
    step.size("SPAN" + suffix, span).size("PACKS" + suffix, packs);
  }

  Nest loops;
  int64_t span = 1;
  int64_t packs = 1;
  int64_t table_stride = 0;
};

// A table and the rows that go to or come from it, as packs of `vec` integers of `unit` bytes.
struct Pair {
  Pair(const View& whole_rows, const View& whole_table, const View& indices, int64_t unit)
      : rows(whole_rows.as_units(unit)), table(whole_table.as_units(unit)) {
    Nest row;
    for (uint32_t axis = 1; axis < rows.tensor.rank; ++axis) {
      row.add({rows.size(axis), {rows.stride(axis), table.stride(axis)}});
    }
    inner = row.sort().merge().pop();
    outer.add({rows.size(0), {rows.stride(0), 0, indices.stride(0)}});
    for (uint32_t axis = 0; axis < row.rank; ++axis) outer.add(row.axes[axis]);

    if (inner.strides[0] == 1 && inner.strides[1] == 1) vec = pack_size({&rows});
    while (inner.size % vec != 0 || table.stride(0) % vec != 0 || !rows.aligns(vec, outer, 0) ||
           !table.aligns(vec, outer, 1)) {
      vec /= 2;
    }
  }

  // The packs of `count` units, which is at most `vec`, in the innermost run of a row.
  int64_t packs(int64_t count) const { return inner.size / count; }

  // How many such packs a thread takes. Memory is kept busy by some 32 bytes in flight for each, as
  // long as neighbouring threads still cover whole sectors of the cache.
  int64_t batch(int64_t count) const {
    constexpr int64_t kSectorBytes = 32;
    if (inner.strides[0] != 1 || inner.strides[1] != 1) return 1;
    const int64_t most = std::min<int64_t>(32 / (count * rows.bytes()), 16);
    const int64_t sectors = inner.size * rows.bytes() / kSectorBytes;
    return static_cast<int64_t>(
        std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(sectors, 1, most))));
  }

  Items items(int64_t count, int64_t batch) const {
    Nest::Axis span = in_steps(inner, count);
    span.size = ceil_div(span.size, batch);
    Items result{outer, span.size, packs(count), table.stride(0)};
    result.loops.add(span);
    return result;
  }

  View rows;
  View table;
  Nest outer;
  Nest::Axis inner;
  int64_t vec = 1;
};

// Both pairs have one unit. `range` is empty, or a start and a length.
void plan_move(Plan& plan, bool gather, const Pair& first, const Pair* second,
               std::span<const int64_t> range) {
  const Target& target = plan.target();
  const View indices = plan.view(2);
  const Pair& other = second != nullptr ? *second : first;
  const int64_t vec = std::min(first.vec, other.vec);
  const bool plenty =
      !target.is_cpu && first.outer.count() * first.packs(vec) >= 4 * target.busy_threads();
  const int64_t batch = plenty ? std::min(first.batch(vec), other.batch(vec)) : 1;
  const Items items = first.items(vec, batch);
  const Items items2 = second != nullptr ? second->items(vec, batch) : Items{};
  const int64_t blocks = ceil_div(items.loops.count(), target.threads);
  const int64_t blocks2 = second != nullptr ? ceil_div(items2.loops.count(), target.threads) : 0;

  Step& step = plan.add_step(plan.call().op, vec > 1 || batch > 1);
  step.parameter("table1", first.table.binding).parameter("rows1", first.rows.binding);
  step.parameter("table2", second != nullptr ? second->table.binding : Binding{});
  step.parameter("rows2", second != nullptr ? second->rows.binding : Binding{});
  step.parameter("indices", indices.binding).size("INDEX", indices.dtype());
  step.parameter("fault", {Binding::kFaultWord}).parameter("fault_code", {Binding::kFaultCode});
  step.constant("GATHER", gather).size("RANGED", !range.empty());
  step.word("START", range.empty() ? 0 : range[0]);
  step.word("LENGTH", range.empty() ? first.table.size(0) : range[1]);
  step.setting("UNIT", first.rows.dtype()).constant("VEC", vec).constant("BATCH", batch);
  items.define(step, "");
  if (!gather) items2.define(step.size("PAIR_BLOCKS", blocks), "2");
  step.text(kMoveRows).launch(blocks + blocks2);
}

int64_t unit_of(const View& view) { return power_of_two_in(view.bytes(), 8); }

void plan_gather(Plan& plan) {
  std::span<const int64_t> range;
  if (plan.call().arg_count > 3 && plan.arg(3).kind == TENON_ARG_INTS) {
    range = {plan.arg(3).as.integers, plan.arg(3).count};
  }
  const View out = plan.view(0);
  plan_move(plan, true, Pair(out, plan.view(1), plan.view(2), unit_of(out)), nullptr, range);
}

void plan_scatter(Plan& plan) {
  const auto pair = [&](uint32_t table, int64_t unit) {
    return Pair(plan.view(table + 1), plan.view(table), plan.view(2), unit);
  };
  const View keys = plan.view(0);
  const View values = plan.view(3);
  if (values.present() && keys.tensor.rank + values.tensor.rank + 2 <= kMaxAxesOfTwoPairs) {
    const int64_t unit = std::min(unit_of(keys), unit_of(values));
    const Pair second = pair(3, unit);
    return plan_move(plan, false, pair(0, unit), &second, {});
  }
  plan_move(plan, false, pair(0, unit_of(keys)), nullptr, {});
  if (values.present()) plan_move(plan, false, pair(3, unit_of(values)), nullptr, {});
}

constexpr Planner kRowsPlanners[] = {{"gather_rows", plan_gather}, {"scatter_rows", plan_scatter}};

}  // namespace

std::span<const Planner> row_planners() { return kRowsPlanners; }

}  // namespace tenon::ops::portable
