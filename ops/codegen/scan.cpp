// The kernel that scans rows. How they are cut up depends only on the signature.
#include "ops/codegen/expression.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kScan =
#include "scan.tn.inc"
    ;

// `rows` and `along` step through out and in. If those hold wide totals, there are `own_seconds`.
void plan_chunks(Plan& plan, const kernels::Scan& scan, const View& out, const View& in, Nest rows,
                 Nest::Axis along, int64_t own_seconds) {
  constexpr int64_t kShortSpan = 16;  // Packs. Neighbouring threads then share cache lines.
  const Target& target = plan.target();
  const int64_t count = rows.count();
  const bool specialized = target.specializes(count * along.size, out.dtype());
  int64_t vec = pack_size({&out, &in});
  if (!specialized || own_seconds != 0 || along.strides[0] != 1 || along.strides[1] != 1 ||
      along.size % vec != 0 || !out.aligns(vec, rows, 0) || !in.aligns(vec, rows, 1)) {
    vec = 1;
  }
  const bool across = goes_across(rows, along.strides[1]);
  along = in_steps(along, vec);
  const bool whole =
      along.size <= (count >= target.busy_threads() ? kLongestChain : 4 * kShortSpan);
  const int64_t span = whole ? along.size : kShortSpan;

  // The totals lie in the order of the threads.
  Nest::Axis split = in_steps(along, span);
  split.strides[2] = across ? count : 1;
  split.strides[3] = span;
  make_dense(rows, 2, across ? 1 : split.size);
  Nest chunks;
  if (across) chunks.add(split);
  for (uint32_t axis = 0; axis < rows.rank; ++axis) chunks.add(rows.axes[axis]);
  if (!across) chunks.add(split);
  const bool wide = is_float(out.dtype()) && !scan.total.empty();
  const bool compensated = is_float(out.dtype()) && !wide && scan.fold.function == "add";
  const int64_t seconds = wide ? chunks.count() : 0;
  const View totals =
      whole ? View{} : plan.scratch(holder_of(out.dtype()), chunks.count() + seconds);

  const auto add_round = [&](const Binding& result) {
    Step& step = plan.add_step(plan.call().op, specialized).compute_in(out.dtype()).fold(scan.fold);
    step.parameter("out", result).setting("OUT", out.dtype()).size("OUT_STRIDE", along.strides[0]);
    step.parameter("in", in.binding).setting("IN", in.dtype()).size("IN_STRIDE", along.strides[1]);
    step.parameter("totals", totals.binding).size("TOTALS_STRIDE", split.strides[2]);
    step.size("PACKS", along.size).size("SPAN", span).nest("CHUNKS", chunks, 4);
    step.constant("VEC", vec)
        .constant("BATCH", specialized && !target.is_cpu ? kReductionBatch : 1);
    step.constant("COMPENSATED", compensated).constant("WIDE", wide);
    step.constant("OF_TOTALS", own_seconds != 0);
    if (compensated) step.totals();
    if (wide) step.size("SECONDS", seconds).size("OWN_SECONDS", own_seconds).text(scan.total);
    step.text(kScan).launch_threads(chunks.count());
  };
  if (!whole) {
    add_round({});
    const int64_t row_stride = across ? 1 : split.size;
    Nest total_rows;
    total_rows.add({count, {row_stride, row_stride}});
    plan_chunks(plan, scan, totals, totals, total_rows,
                {split.size, {split.strides[2], split.strides[2]}}, seconds);
  }
  add_round(out.binding);
}

}  // namespace

void plan_scan(Plan& plan, const View& out, const View& in, const kernels::Scan& scan) {
  const auto [rows, along] = split_rows(out, in, scan.axis);
  plan_chunks(plan, scan, out, in, rows, along, 0);
}

}  // namespace tenon::ops::portable
