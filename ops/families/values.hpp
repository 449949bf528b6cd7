// What a planner tells values.tn.
#pragma once

#include <algorithm>

#include "ops/codegen/plan.hpp"

namespace tenon::ops::portable {

inline constexpr std::string_view kValues =
#include "values.tn.inc"
    ;

enum Lie : uint8_t { kLeftOut, kAllSame, kAligned, kShifted };

// As View::aligns(), for `vec` elements that may fill several packs.
inline bool aligns_values(const View& view, int64_t vec, const Nest& outer, size_t operand) {
  return !view.present() || view.aligns(std::min(vec, pack_size({&view})), outer, operand);
}

}  // namespace tenon::ops::portable
