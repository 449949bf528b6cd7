// gather_rows and scatter_rows.
#include <tenon/helpers/guard.hpp>

#include <algorithm>
#include <bit>

#include "ops/codegen/plan.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kMoveRows =
#include "move_rows.tn.inc"
    ;
constexpr std::string_view kJoinRows =
#include "join_rows.tn.inc"
    ;
constexpr std::string_view kLastRows =
#include "last_rows.tn.inc"
    ;
constexpr std::string_view kClaimRows =
#include "claim_rows.tn.inc"
    ;

// A scatter with no more indices than this compares them all, which saves two launches.
constexpr int64_t kFewIndices = 32;

// With more axes than this in both pairs together, their strides do not fit one launch.
constexpr uint32_t kMaxAxesOfTwoPairs = 15;

// The indices of a call, as last_rows.tn describes them.
struct Indices {
  void define(Step& step, bool is_plenty = false) const {
    step.parameter("indices", view.binding);
    is_plenty ? step.constant("INDEX", view.dtype()) : step.size("INDEX", view.dtype());
    step.size("INDEX_STRIDE", view.stride(0)).size("COUNT", view.size(0));
    step.word("START", start).word("LENGTH", length).size("RANGED", ranged);
    step.parameter("owners", owners.binding).size("HASHED", owners.present()).size("SLOTS", slots);
    step.size("SLOT_SHIFT", std::countl_zero(static_cast<uint64_t>(slots)) + 1).text(kLastRows);
    step.parameter("fault", {Binding::kFaultWord}).parameter("fault_code", {Binding::kFaultCode});
  }

  // Adds the steps that find the last place of each index.
  void hash(Plan& plan) {
    const int64_t count = view.size(0);
    if (count >= UINT32_MAX) throw Error(TENON_DECLINED, "the call has 2^32 - 1 indices or more");
    slots = std::min(length, static_cast<int64_t>(std::bit_ceil(2 * static_cast<uint64_t>(count))));
    owners = plan.scratch(TENON_I32, slots);
    for (const bool clears : {true, false}) {
      Step& step = plan.add_step("scatter_rows_claim", false).size("CLEARS", clears);
      define(step);
      step.text(kClaimRows).launch_threads(clears ? slots : count);
    }
  }

  // For each row of the table, the place of the row that goes there. It needs a slot for each.
  Indices inverse() const {
    View places = owners;
    places.tensor = {.dtype = TENON_I32, .rank = 1, .shape = {length}, .strides = {1}};
    return {places, view.size(0), 1, true, true};
  }

  View view;
  int64_t length;
  int64_t start = 0;
  bool ranged = false;
  bool skips = false;
  View owners;
  int64_t slots = 0;
};

// The threads of one pair, as move_rows.tn describes them.
struct Items {
  void define(Step& step, const std::string& suffix, bool is_fixed = false) const {
    step.nest("ITEMS" + suffix, loops, 4, is_fixed).size("TABLE_STRIDE" + suffix, table_stride);
    step.size("SPAN" + suffix, span).size("PACKS" + suffix, packs);
  }

  Nest loops;
  int64_t span = 1;
  int64_t packs = 1;
  int64_t table_stride = 0;
};

// A table and the rows that go to or come from it, as packs of `vec` integers of `unit` bytes.
struct Pair {
  Pair(const View& whole_rows, const View& whole_table, int64_t unit)
      : rows(whole_rows.as_units(unit)), table(whole_table.as_units(unit)) {
    Nest row;
    for (uint32_t axis = 1; axis < rows.tensor.rank; ++axis) {
      row.add({rows.size(axis), {rows.stride(axis), table.stride(axis)}});
    }
    inner = row.sort().merge().pop();
    outer.add({rows.size(0), {rows.stride(0), 0, 1}});
    for (uint32_t axis = 0; axis < row.rank; ++axis) outer.add(row.axes[axis]);

    if (is_contiguous()) vec = pack_size({&rows});
    while (inner.size % vec != 0 || table.stride(0) % vec != 0 || !rows.aligns(vec, outer, 0) ||
           !table.aligns(vec, outer, 1)) {
      vec /= 2;
    }
  }

  bool is_contiguous() const { return inner.strides[0] == 1 && inner.strides[1] == 1; }

  // Whether join_rows.tn can gather it, and is worth that in place of narrow packs.
  bool is_worth_joining() const {
    return is_contiguous() && vec * rows.bytes() <= 4 &&
           inner.size * rows.bytes() >= 4 * kPackBytes && outer.rank == 1 &&
           rows.stride(0) == inner.size;
  }

  // The packs of `count` units in the innermost run of a row.
  int64_t packs(int64_t count) const { return inner.size / count; }

  // How many such packs a thread takes. Memory is kept busy by some 32 bytes in flight for each, as
  // long as neighbouring threads still cover whole sectors of the cache.
  int64_t batch(int64_t count) const {
    if (!is_contiguous()) return 1;
    const int64_t most = std::min<int64_t>(32 / (count * rows.bytes()), 16);
    const int64_t sectors = inner.size * rows.bytes() / kSectorBytes;
    return static_cast<int64_t>(
        std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(sectors, 1, most))));
  }

  Items items(int64_t count, int64_t batch) const {
    Nest::Axis span = in_steps(inner, count);
    span.size = ceil_div(packs(count), batch);
    span.strides[3] = 1;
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

void plan_join(Plan& plan, const Pair& pair, const Indices& indices) {
  const int64_t run = pair.inner.size;
  constexpr int64_t kPacksEach = 2;  // With more, too few threads fit a GPU.
  const Nest places{2, {{{pair.rows.size(0) + 2, {1, 0}}, {run, {0, 1}}}}};
  plan.reach(static_cast<uint64_t>(places.count()));
  Step& step = plan.add_step(plan.call().op, true);
  step.parameter("table", pair.table.binding).parameter("rows", pair.rows.binding);
  indices.define(step, true);
  step.constant("SKIPS", indices.skips)
      .constant("UNIT", pair.rows.dtype())
      .constant("BATCH", kPacksEach);
  step.size("RUN", run).size("TABLE_STRIDE", pair.table.stride(0));
  step.fixed_nest("PLACES", places, 2);
  const int64_t packs = ceil_div(element_count(pair.rows.tensor), pack_size({&pair.rows})) + 1;
  step.shifts().text(kJoinRows).launch_threads(ceil_div(packs, kPacksEach));
}

// Both pairs have one unit.
void plan_move(Plan& plan, bool gather, const Pair& first, const Pair* second,
               const Indices& indices) {
  const Target& target = plan.target();
  const Pair& other = second != nullptr ? *second : first;
  const int64_t vec = std::min(first.vec, other.vec);
  const bool plenty = target.is_plenty(first.outer.count() * first.packs(vec));
  if (gather && plenty && first.is_worth_joining()) return plan_join(plan, first, indices);
  const int64_t batch = plenty ? std::min(first.batch(vec), other.batch(vec)) : 1;
  const Items items = first.items(vec, batch);
  const Items items2 = second != nullptr ? second->items(vec, batch) : Items{};
  const int64_t blocks = ceil_div(items.loops.count(), target.threads);
  const int64_t blocks2 = second != nullptr ? ceil_div(items2.loops.count(), target.threads) : 0;

  Step& step = plan.add_step(plan.call().op, vec > 1 || batch > 1);
  step.parameter("table1", first.table.binding).parameter("rows1", first.rows.binding);
  step.parameter("table2", second != nullptr ? second->table.binding : Binding{});
  step.parameter("rows2", second != nullptr ? second->rows.binding : Binding{});
  indices.define(step, plenty);
  step.constant("GATHER", gather).size("SKIPS", indices.skips);
  step.setting("UNIT", first.rows.dtype()).constant("VEC", vec).constant("BATCH", batch);
  items.define(step, "", plenty);
  if (!gather) items2.define(step.size("PAIR_BLOCKS", blocks), "2");
  step.text(kMoveRows).launch(blocks + blocks2);
}

int64_t unit_of(const View& view) { return power_of_two_in(view.bytes(), 8); }

}  // namespace

void plan_gather(Plan& plan) {
  Indices indices{plan.view(2), plan.view(1).size(0)};
  if (plan.call().arg_count > 3 && plan.arg(3).kind == TENON_ARG_INTS) {
    const int64_t* range = plan.arg(3).as.integers;
    indices = {plan.view(2), range[1], range[0], true};
  }
  const View out = plan.view(0);
  plan_move(plan, true, Pair(out, plan.view(1), unit_of(out)), nullptr, indices);
}

void plan_scatter(Plan& plan) {
  const auto pair = [&](uint32_t table, int64_t unit) {
    return Pair(plan.view(table + 1), plan.view(table), unit);
  };
  const View keys = plan.view(0);
  const View values = plan.view(3);
  Indices indices{plan.view(2), keys.size(0)};
  const int64_t count = indices.view.size(0);
  if (count > kFewIndices) indices.hash(plan);
  // Most of a table is better gathered, as it is then written in order.
  if (indices.owners.present() && indices.length <= 2 * count && count < INT32_MAX) {
    for (const uint32_t table : {0, 3}) {
      const View to = plan.view(table);
      if (!to.present()) continue;
      plan_move(plan, true, Pair(to, plan.view(table + 1), unit_of(to)), nullptr,
                indices.inverse());
    }
    return;
  }
  if (values.present() && keys.tensor.rank + values.tensor.rank + 2 <= kMaxAxesOfTwoPairs) {
    const int64_t unit = std::min(unit_of(keys), unit_of(values));
    const Pair second = pair(3, unit);
    return plan_move(plan, false, pair(0, unit), &second, indices);
  }
  plan_move(plan, false, pair(0, unit_of(keys)), nullptr, indices);
  if (values.present()) plan_move(plan, false, pair(3, unit_of(values)), nullptr, indices);
}

}  // namespace tenon::ops::portable
