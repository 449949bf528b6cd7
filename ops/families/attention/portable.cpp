// attention.
#include <algorithm>
#include <cmath>

#include "ops/codegen/plan.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kAttention =
#include "attention.tn.inc"
    ;
constexpr std::string_view kAttentionTiles =
#include "attention_tiles.tn.inc"
    ;
constexpr std::string_view kLength =
#include "attention_length.tn.inc"
    ;
constexpr std::string_view kMerge =
#include "attention_merge.tn.inc"
    ;

// The operands of every loop below, in the order of the arguments. The last three are counters.
enum Operand : uint8_t { kOut, kQuery, kKey, kValue, kMask, kLengths, kRow, kColumn, kFirstKey };
constexpr uint32_t kCausalArg = 6;
constexpr uint32_t kScaleArg = 7;

// How many keys one block takes. A few queries over many keys would leave the device idle, so
// their keys are shared out, at the price of a second launch.
int64_t keys_per_block(const Target& target, int64_t blocks, int64_t keys) {
  if (blocks >= target.compute_units || keys <= 4 * target.threads)
    return std::max<int64_t>(keys, 1);
  const int64_t parts = ceil_div(2 * target.compute_units, blocks);
  return ceil_div(keys, parts * target.threads) * target.threads;
}

// `queries` steps through `out` and `parts`.
void plan_merge(Plan& plan, const View& out, const View& parts, Nest queries, int64_t part_count) {
  queries.add({out.size(3), {out.stride(3), 0, 1}});
  Step& step = plan.add_step("attention_merge", false).compute_in(out.dtype());
  step.parameter("out", out.binding).setting("OUT", out.dtype()).parameter("parts", parts.binding);
  step.size("PARTS", part_count).size("E", out.size(3)).nest("OUTPUTS", queries, 3);
  step.text(kMerge).launch_threads(queries.count());
}

// A step with what both kernels take. `out` is where it writes.
Step& add_attention_step(Plan& plan, const char* name, bool specialized, const View& out,
                         int64_t vec) {
  const View query = plan.view(kQuery);
  const View key = plan.view(kKey);
  const View value = plan.view(kValue);
  const View mask = plan.view(kMask);
  const View lengths = plan.view(kLengths);
  const bool has_scale =
      plan.call().arg_count > kScaleArg && plan.arg(kScaleArg).kind != TENON_ARG_NONE;
  Step& step =
      plan.add_step(name, specialized).compute_in(query.dtype()).setting("IN", query.dtype());
  step.parameter("out", out.binding).size("OUT_E", plan.view(kOut).stride(3));
  step.parameter("query", query.binding).size("QUERY_D", query.stride(3) * vec);
  step.parameter("key", key.binding);
  step.size("KEY_S", key.stride(2)).size("KEY_D", key.stride(3) * vec);
  step.parameter("value", value.binding);
  step.size("VALUE_S", value.stride(2)).size("VALUE_E", value.stride(3));
  step.parameter("mask", mask.binding).size("MASK_S", broadcast_stride(mask.tensor, 4, 3));
  step.setting("MASK", mask.present() ? mask.dtype() : tenon_dtype{TENON_BOOL});
  step.parameter("lengths", lengths.binding).size("LENGTHS", lengths.dtype());
  step.parameter("fault", {lengths.present() ? Binding::kFaultWord : Binding::kNull});
  step.parameter("fault_code", {lengths.present() ? Binding::kFaultCode : Binding::kZero});
  step.size("Q", query.size(2)).size("S", key.size(2)).size("E", value.size(3));
  step.size("CAUSAL", plan.arg(kCausalArg).as.integer != 0).text(kLength);
  return step.real("SCALE", has_scale ? plan.arg(kScaleArg).as.real
                                      : 1 / std::sqrt(static_cast<double>(query.size(3))));
}

// Adds the kernel whose blocks share keys and values among many queries, if there are enough such
// blocks to be the faster way. `heads` and `queries` are the loops over all the queries.
bool plan_attention_tiles(Plan& plan, const Nest& heads, const Nest::Axis& queries,
                          const Nest::Axis& columns) {
  constexpr int64_t kSide = 16;
  constexpr int64_t kTile = 4 * kSide;
  constexpr int64_t kSharedBytes = 32 << 10;
  const Target& target = plan.target();
  const View out = plan.view(kOut);
  const View key = plan.view(kKey);
  if (target.threads < kSide * kSide || target.shared_bytes < kSharedBytes ||
      holder_of(out.dtype()) != TENON_F32 || queries.size < kSide ||
      heads.count() * queries.size < kSide * target.compute_units) {
    return false;
  }
  const int64_t quads = columns.size > kTile ? 2 : 1;
  Nest tiles;
  tiles.add(in_steps(queries, kTile));
  for (uint32_t axis = 0; axis < heads.rank; ++axis) tiles.add(heads.axes[axis]);
  tiles.add(in_steps(columns, quads * kTile));
  Step& step = add_attention_step(plan, "attention_tiles", true, out, 1).size("D", key.size(3));
  step.size("OUT_Q", queries.strides[kOut]).size("QUERY_Q", queries.strides[kQuery]);
  step.size("MASK_Q", queries.strides[kMask]);
  step.constant("SIDE", kSide).constant("QUADS", quads);
  step.nest("ITEMS", tiles, kColumn + 1).text(kAttentionTiles).launch(tiles.count(), kSide * kSide);
  return true;
}

}  // namespace

void plan_attention(Plan& plan) {
  plan.require_dtypes();
  const Target& target = plan.target();
  const View out = plan.view(kOut);
  const View query = plan.view(kQuery);
  const View key = plan.view(kKey);
  const View value = plan.view(kValue);
  const View mask = plan.view(kMask);
  const View lengths = plan.view(kLengths);
  const int64_t keys = key.size(2);
  const int64_t d = query.size(3);
  const int64_t e = out.size(3);
  const auto mask_stride = [&](uint32_t axis) { return broadcast_stride(mask.tensor, 4, axis); };

  const auto along = [&](uint32_t axis) {
    return Nest::Axis{out.size(axis),
                      {out.stride(axis), query.stride(axis), 0, 0, mask_stride(axis)}};
  };
  const int64_t sharing = out.size(1) / key.size(1);  // Heads that use one key head.
  std::array axes = {along(0), in_steps(along(1), sharing), along(1), along(2)};
  for (const uint32_t axis : {0, 1}) {
    axes[axis].strides[kKey] = key.stride(axis);
    axes[axis].strides[kValue] = value.stride(axis);
  }
  axes[0].strides[kLengths] = lengths.stride(0);
  axes[2].size = sharing;
  axes[3].strides[kRow] = 1;
  Nest::Axis columns{e, {out.stride(3), 0, 0, value.stride(3), 0, 0, 0, 1}};
  Nest items;
  for (const uint32_t axis : {0, 1, 2}) items.add(axes[axis]);
  if (plan_attention_tiles(plan, items.merge(), axes[3], columns)) return;
  items.add(axes[3]);
  items.merge();

  const bool specialized = target.specializes(
      std::max(element_count(query.tensor), element_count(key.tensor)), out.dtype());
  int64_t vec = specialized ? pack_size({&out}) : 1;
  for (const auto& [view, operand] : {std::pair{&query, kQuery}, {&key, kKey}, {&value, kValue}}) {
    if (view->stride(3) != 1 || view->size(3) % vec != 0 || view->stride(2) % vec != 0 ||
        !view->aligns(vec, items, operand)) {
      vec = 1;
    }
  }
  const int64_t width = target.group_for(e / vec);
  const int64_t span = keys_per_block(target, items.count() * ceil_div(e, width * vec), keys);
  const int64_t part_count = ceil_div(keys, span);

  View parts;
  Nest queries = items;
  if (part_count > 1) {
    int64_t stride = part_count * (e + 2);
    for (uint32_t axis = items.rank; axis-- > 0;) {
      queries.axes[axis].strides = {items.axes[axis].strides[kOut], stride};
      items.axes[axis].strides[kOut] = stride;
      stride *= items.axes[axis].size;
    }
    parts = plan.scratch(holder_of(out.dtype()), stride);
    columns.strides[kOut] = 1;
    items.add({part_count, {e + 2, 0, 0, 0, 0, 0, 0, 0, span}});
  }
  items.add(in_steps(columns, width * vec));

  Step& step =
      add_attention_step(plan, "attention", specialized, parts.present() ? parts : out, vec);
  step.size("D_PACKS", d / vec).size("PARTS", parts.present());
  step.size("SPAN", span).size("WIDTH_BITS", std::countr_zero(static_cast<uint64_t>(width)));
  step.constant("VEC", vec).constant("BATCH", specialized && !target.is_cpu ? 8 : 1);
  step.nest("ITEMS", items, kFirstKey + 1).group(target.threads).text(kAttention);
  step.launch(items.count());
  if (parts.present()) plan_merge(plan, out, parts, queries, part_count);
}

}  // namespace tenon::ops::portable
