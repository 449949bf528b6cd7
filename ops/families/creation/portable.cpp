// copy and fill, and the casts that autocast joins.
#include <tenon/helpers/guard.hpp>

#include "ops/codegen/expression.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kTranspose =
#include "transpose.tn.inc"
    ;
constexpr std::string_view kPacked =
#include "packed.tn.inc"
    ;
constexpr std::string_view kCasts =
#include "casts.tn.inc"
    ;

constexpr int64_t kWidestUnit = 8;

void plan_cast(Plan& plan, const View& out, const View& in) {
  if (plan_transpose(plan, out, in)) return;
  Expression expression;
  plan_map(plan, expression, {out, expression.input(in, out.dtype())});
}

void plan_packed(Plan& plan, const View& out, const View& in) {
  const int64_t bits = TENON_DTYPE_BITS(out.dtype());
  if (in.is_scalar() && bits > kWidestUnit * 8) {
    throw Error(TENON_DECLINED, "a host scalar of packed bits has at most 64 of them");
  }
  const Nest nest = Nest::over({&out.tensor, &in.tensor}).merge();
  const Binding scalar{Binding::kScalarBits, in.binding.arg, 0, in.dtype()};
  Step& step = plan.add_step("copy_packed", false).parameter("out", out.binding);
  step.parameter("in", in.is_scalar() ? Binding{} : in.binding);
  step.parameter("scalar", in.is_scalar() ? scalar : Binding{Binding::kZero});
  step.word("BITS", bits).nest("ELEMENTS", nest, 2).text(kPacked);
  step.launch_threads(ceil_div(nest.count() * bits, 8));
}

// Moves the bits as integers, whatever they mean.
void plan_bits(Plan& plan, const View& out, const View& in) {
  const int64_t unit = power_of_two_in(out.bytes(), kWidestUnit);
  View out_units = out.as_units(unit);
  if (!in.is_scalar()) {
    plan_cast(plan, out_units, in.as_units(unit));
    return;
  }
  // A parameter holds one unit, so a wider scalar takes a launch for each.
  out_units.tensor.rank = out.tensor.rank;
  View part{{Binding::kScalarBits, in.binding.arg}, {.dtype = out_units.dtype()}};
  for (; part.binding.offset < out.bytes(); part.binding.offset += unit) {
    out_units.binding.offset = part.binding.offset;
    out_units.alignment = power_of_two_in(part.binding.offset, out.alignment);
    plan_cast(plan, out_units, part);
  }
}

}  // namespace

bool plan_transpose(Plan& plan, const View& out, const View& in) {
  constexpr int64_t kShortest = 16;
  const Target& target = plan.target();
  Nest nest = Nest::over({&out.tensor, &in.tensor}).sort().merge();
  if (target.threads < 64 || !target.specializes(nest.count(), TENON_NO_DTYPE)) return false;
  Nest::Axis columns = nest.pop();
  if (columns.strides[0] != 1 || std::abs(columns.strides[1]) <= 1) return false;

  Nest tiles;
  Nest::Axis rows;
  for (uint32_t axis = 0; axis < nest.rank; ++axis) {
    if (nest.axes[axis].strides[1] == 1 && rows.size == 1) {
      rows = nest.axes[axis];
    } else {
      tiles.add(nest.axes[axis]);
    }
  }
  if (rows.size < kShortest || columns.size < kShortest) return false;

  int64_t tile = target.is_cpu ? 32 : 64;
  while (tile * (tile + 1) * out.bytes() > target.shared_bytes) tile /= 2;
  const auto reads = [&](int64_t count) {
    return rows.size % count == 0 && columns.strides[1] % count == 0 && in.aligns(count, tiles, 1);
  };
  const auto writes = [&](int64_t count) {
    return columns.size % count == 0 && rows.strides[0] % count == 0 && out.aligns(count, tiles, 0);
  };
  const int64_t whole = std::min(pack_size({&out, &in}), tile * tile / target.threads);
  int64_t vec = whole;
  while (!reads(vec) || !writes(vec)) vec /= 2;

  // Whole packs are worth their shifts in place of narrow ones. Tiles are wide where they overlap,
  // and do so by a sector of the cache, as it is slow to take a part of one.
  const int64_t wide = 256 / out.bytes();
  const bool shifts = vec * out.bytes() <= 4 && target.is_plenty(element_count(in.tensor)) &&
                      in.bytes() == out.bytes() && target.threads == 256 &&
                      tile * (wide + 1) * out.bytes() <= target.shared_bytes &&
                      (reads(whole) || in.has_no_gaps()) && (writes(whole) || columns.size >= wide);
  if (shifts) vec = whole;
  const bool is_shifted = !reads(vec);
  const int64_t overlap = writes(vec) ? 0 : kSectorBytes / out.bytes();
  const int64_t width = overlap != 0 ? wide : tile;

  rows.strides[2] = 1;
  columns.strides[3] = 1;
  Nest::Axis covered = columns;
  covered.size += overlap;
  tiles.add(in_steps(rows, tile));
  tiles.add(in_steps(covered, width - overlap));

  Step& step = plan.add_step("transpose", true).compute_in(out.dtype());
  step.parameter("out", out.binding)
      .setting("OUT", out.dtype())
      .size("OUT_STRIDE", rows.strides[0]);
  step.parameter("in", in.binding).setting("IN", in.dtype()).size("IN_STRIDE", columns.strides[1]);
  step.macro("bits_t", "tn_u" + std::to_string(out.bytes() * 8));
  step.constant("HEIGHT", tile).constant("WIDTH", width).constant("OVERLAP", overlap);
  step.constant("SHIFTED", is_shifted).size("EXTENT", element_count(in.tensor));
  if (shifts) step.shifts();
  step.size("ROWS", rows.size).size("COLUMNS", columns.size).nest("TILES", tiles, 4);
  step.constant("VEC", vec).text(kTranspose).launch(tiles.count());
  return true;
}

void plan_copy(Plan& plan) {
  const View out = plan.view(0);
  const View in = plan.view(1);
  if (out.dtype() != in.dtype()) {
    plan.require_dtypes();
    plan_cast(plan, out, in);
  } else if (out.bytes() == 0) {
    plan_packed(plan, out, in);
  } else {
    plan_bits(plan, out, in);
  }
}

// One program serves every call, as it reads its dtypes at run time.
void plan_casts(Plan& plan) {
  plan.require_dtypes();
  Step& step = plan.add_step("casts", false).compute_in(TENON_F32);
  int64_t longest = 0;
  for (uint32_t arg = 0; arg < plan.call().arg_count; arg += 2) {
    const View in = plan.view(arg + 1);
    const std::string pair = std::to_string(arg / 2);
    step.parameter("out_" + pair, plan.view(arg).binding).parameter("in_" + pair, in.binding);
    step.size("COUNT_" + pair, in.size(0)).setting("FROM_" + pair, in.dtype());
    longest = std::max(longest, in.size(0));
  }
  step.setting("TO", plan.view(0).dtype()).text(kCasts).launch_threads(longest);
}

}  // namespace tenon::ops::portable
