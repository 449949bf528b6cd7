// softmax, log_softmax, layer_norm and rms_norm.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ops/families/values.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kRowLibrary =
#include "row.tn.inc"
    ;
constexpr std::string_view kSoftmaxKernel =
#include "softmax.tn.inc"
    ;
constexpr std::string_view kNormKernel =
#include "norm.tn.inc"
    ;

enum class Normalization : uint8_t { kSoftmax, kLogSoftmax, kLayerNorm, kRmsNorm };

// How a row is shared out: among `group` threads that hold `held` packs each.
struct Sharing {
  int64_t group;
  int64_t held;
  bool streamed;  // They cannot hold it all, and read it for each pass.
  bool unpacks;   // They have registers for its values, and not only for its packs.
};

// A ragged row needs so many threads for its edges.
constexpr int64_t kEdges = 32;

Sharing share(const Target& target, int64_t rows, int64_t packs, int64_t pack_registers,
              bool is_centred) {
  constexpr int64_t kRegisters = 64;  // What a thread can spare for the row.
  // A few rows finish soonest when spread widely, and many when each thread has loads in flight.
  if (packs <= target.threads && rows * packs <= target.busy_threads()) {
    return {target.group_for(packs), 1, false, true};
  }
  for (const int64_t held : {4, 8, 16}) {
    if (held * pack_registers <= kRegisters && packs <= held * target.threads) {
      return {target.group_for(ceil_div(packs, held)), held, false, true};
    }
  }
  // A larger block has the unit to itself, which pays only in place of a third pass.
  const bool is_wide = is_centred && packs > 16 * target.threads;
  const int64_t threads = is_wide ? target.most_threads : target.threads;
  if (!target.is_cpu && pack_registers >= 4 && packs <= 16 * threads) {
    return {threads, ceil_div(packs, threads * 2) * 2, false, false};
  }
  // The fewer rows are under way at once, the more of each stays in the cache.
  return {target.most_threads, target.is_cpu && pack_registers > 2 ? 4 : 8, true, false};
}

// Whether every row has its packs of `vec` aligned at the same places in `out` and in `in`.
bool are_in_phase(const View& out, const View& in, const Nest& rows, int64_t vec) {
  for (uint32_t axis = 0; axis < rows.rank; ++axis) {
    if ((rows.axes[axis].strides[0] - rows.axes[axis].strides[1]) % vec != 0) return false;
  }
  return out.aligns(vec) && in.aligns(vec);
}

// The numbers that keep the sums of norm.tn within the range of T.
template <class T>
void define_range(Step& step, bool centred, int64_t length, double epsilon) {
  constexpr double kLeast = std::numeric_limits<T>::min();
  // Beside this, squares that underflow do not count.
  constexpr double kSmall = kLeast * 0x1p60;
  const double share = 0.5 / static_cast<double>(std::bit_ceil(static_cast<uint64_t>(length)));
  step.constant("CENTRED", centred).constant("MEASURED", centred || epsilon < kSmall);
  step.real("SHARE", share).real("PER_SHARE", 1 / (share * static_cast<double>(length)));
  step.real("SHRINK", std::sqrt(kLeast) * 0x1p-24);
  // The unit is a normal number, and not so great that epsilon overflows in it.
  step.real("LEAST", std::clamp(std::sqrt(epsilon), kLeast, 1 / kLeast)).real("MOST", 1 / kLeast);
  // Epsilon must not vanish in a small unit, as it is all that a row of equal values has.
  step.real("EPSILON", epsilon).real("LEAST_EPSILON", epsilon > 0 ? kLeast : 0);
}

// Rows that are contiguous only in `out` are first transposed into it, and normalized there.
View gathered_rows(Plan& plan, const View& out, const View& in, int64_t axis) {
  const bool gathers = !plan.target().is_cpu && out.dtype() == in.dtype() &&
                       split_rows(out, in, axis).along.strides[0] == 1;
  return gathers && plan_transpose(plan, out, in) ? out : in;
}

template <Normalization kKind>
void plan_rows(Plan& plan) {
  constexpr bool kNorm = kKind == Normalization::kLayerNorm || kKind == Normalization::kRmsNorm;
  constexpr int64_t kLongestRun = 1024;  // That one thread takes alone.
  plan.require_dtypes();
  const Target& target = plan.target();
  const View out = plan.view(0);
  const int64_t axis = kNorm ? -1 : plan.arg(2).as.integer;
  const View in = gathered_rows(plan, out, plan.view(1), axis);
  const View weight = kNorm ? plan.view(2) : View{};
  const View bias = kKind == Normalization::kLayerNorm ? plan.view(3) : View{};
  auto [rows, along] = split_rows(out, in, axis);
  along.strides[2] = weight.stride(0);
  along.strides[3] = bias.stride(0);

  const bool specialized = target.specializes(element_count(out.tensor), out.dtype());
  const std::array operands = {&out, &in, &weight, &bias};
  const int64_t length = along.size;
  int64_t vec = pack_size({&out, &in});
  bool contiguous = specialized;
  bool aligned = length % vec == 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]->present()) continue;
    contiguous = contiguous && along.strides[i] == 1;
    aligned = aligned && aligns_values(*operands[i], vec, rows, i);
  }
  const bool in_phase = are_in_phase(out, in, rows, vec);
  const bool ragged = contiguous && !aligned && length >= 8 * kEdges && target.threads >= kEdges &&
                      (in_phase || (in.bytes() > 1 && in.bytes() * vec == kPackBytes));
  if (!contiguous || (!aligned && !ragged)) vec = 1;
  const bool across = goes_across(rows, along.strides[1]) && length <= kLongestRun;
  along = in_steps(along, vec);
  Sharing sharing = {across ? 1 : target.group_for(ceil_div(along.size, 4)),
                     specialized && !target.is_cpu ? 8 : 1, true, false};
  if (specialized && !across) {
    sharing = share(target, rows.count(), length / vec, vec * (out.dtype() == TENON_F64 ? 2 : 1),
                    kKind == Normalization::kLayerNorm);
  }

  if (ragged) sharing.group = std::max(sharing.group, kEdges);

  Step& step = plan.add_step(plan.call().op, specialized).compute_in(out.dtype());
  const auto add_operand = [&](const char* name, const std::string& macro, size_t i) {
    const View& view = *operands[i];
    step.parameter(name, view.binding).size(macro + "_STRIDE", along.strides[i]);
    step.setting(macro, view.present() ? view.dtype() : out.dtype());
  };
  add_operand("out", "OUT", 0);
  add_operand("in", "IN", 1);
  if (kNorm) {
    add_operand("weight", "WEIGHT", 2);
    add_operand("bias", "BIAS", 3);
    step.setting("HAS_WEIGHT", weight.present()).setting("HAS_BIAS", bias.present());
    constexpr bool kCentred = kKind == Normalization::kLayerNorm;
    const auto define = out.dtype() == TENON_F64 ? define_range<double> : define_range<float>;
    define(step, kCentred, length, plan.arg(kCentred ? 4 : 3).as.real);
  }
  step.constant("LOGARITHM", kKind == Normalization::kLogSoftmax);
  step.constant("VEC", vec).constant("HELD", sharing.held).size("LENGTH", length);
  step.constant("STREAMED", sharing.streamed).constant("RAGGED", ragged);
  step.constant("UNPACKS", sharing.unpacks).constant("IN_PHASE", !ragged || in_phase);
  step.size("NOTHING", 0).shifts().text(kValues);
  step.nest("ROWS", rows, 2).group(sharing.group).totals();
  step.text(kRowLibrary).text(kNorm ? kNormKernel : kSoftmaxKernel);
  const int64_t threads = std::max(sharing.group, target.threads);
  step.launch(ceil_div(rows.count() * sharing.group, threads), threads);
}

}  // namespace

void plan_softmax(Plan& plan) { plan_rows<Normalization::kSoftmax>(plan); }
void plan_log_softmax(Plan& plan) { plan_rows<Normalization::kLogSoftmax>(plan); }
void plan_layer_norm(Plan& plan) { plan_rows<Normalization::kLayerNorm>(plan); }
void plan_rms_norm(Plan& plan) { plan_rows<Normalization::kRmsNorm>(plan); }

}  // namespace tenon::ops::portable
