#include "ops/graph/terms.hpp"

#include <queue>

namespace tenon::ops::fusion {
namespace {

uint64_t cast_element(const void* element, tenon_dtype from, tenon_dtype to) {
  return visit_dtype(to, [&](auto result) {
    result = load_as<decltype(result)>(element, from);
    uint64_t bits = 0;
    std::memcpy(&bits, &result, sizeof(result));
    return bits;
  });
}

}  // namespace

Access Access::before(const AxisMap& map) const {
  Access result{buffer, dtype};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (map[axis] != kDropped) result.strides[axis] = strides[map[axis]];
  }
  return result;
}

TermId Terms::intern(const Term& term) {
  const auto [place, is_new] = term_ids_.try_emplace(term, terms_.size());
  if (is_new) terms_.push_back(term);
  return place->second;
}

uint64_t Terms::intern(const Access& access) {
  const auto [place, is_new] = access_ids_.try_emplace(access, accesses_.size());
  if (is_new) accesses_.push_back(access);
  return place->second;
}

TermId Terms::load(const Access& access, tenon_dtype dtype) {
  AxisSet axes = 0;
  for (int axis = 0; axis < kAxes; ++axis) axes |= (access.strides[axis] != 0 ? 1U : 0U) << axis;
  return intern(Term{
      .loose = dtype != access.dtype, .dtype = dtype, .axes = axes, .payload = intern(access)});
}

TermId Terms::scalar(const Access& access) {
  return intern(Term{.kind = Term::kScalar, .dtype = access.dtype, .payload = intern(access)});
}

TermId Terms::constant(tenon_dtype dtype, uint64_t bits) {
  return intern(Term{.kind = Term::kConstant, .dtype = dtype, .payload = bits});
}

TermId Terms::number(tenon_dtype dtype, double value) {
  return constant(dtype, cast_element(&value, TENON_F64, dtype));
}

TermId Terms::spread(TermId id, AxisSet axes) {
  if (axes == 0) return id;
  return intern(
      Term{Term::kSpread, terms_[id].loose, terms_[id].dtype, axes, {id, kNoTerm, kNoTerm}});
}

TermId Terms::apply(std::string_view function, std::array<TermId, 3> operands, tenon_dtype result) {
  AxisSet axes = 0;
  for (const TermId operand : operands) axes |= operand == kNoTerm ? 0 : terms_[operand].axes;
  const uint64_t place = catalog::pointwise(function) - catalog::kPointwise;
  return intern(Term{Term::kApply, is_half(result), result, axes, operands, place});
}

TermId Terms::cast_held(TermId id, tenon_dtype dtype) {
  Term term = terms_[id];
  if (term.held() == dtype) return id;
  if (term.kind == Term::kConstant) {
    return constant(dtype, cast_element(&term.payload, term.dtype, dtype));
  }
  if (term.kind == Term::kScalar && term.dtype == access(id).dtype) {
    term.dtype = dtype;
    return intern(term);
  }
  return intern(Term{Term::kCast, false, dtype, term.axes, {id, kNoTerm, kNoTerm}});
}

TermId Terms::round(TermId id) { return cast_held(id, terms_[id].dtype); }

TermId Terms::convert(TermId id, tenon_dtype dtype) { return cast_held(round(id), dtype); }

TermId Terms::narrow(TermId id) {
  const Term& term = terms_[id];
  const bool widens = term.kind == Term::kCast && term.dtype == TENON_F32 &&
                      is_half(terms_[term.operands[0]].dtype);
  return widens ? term.operands[0] : round(id);
}

TermId Terms::remap(TermId id, const AxisMap& map) {
  const std::vector<TermId> parts = closure(id);
  std::vector<TermId> moved;
  for (const TermId part : parts) {
    Term term = terms_[part];
    const bool loads = term.kind == Term::kLoad;
    Access to = loads ? access(part) : Access{};
    const Strides strides = std::exchange(to.strides, {});
    const AxisSet axes = std::exchange(term.axes, 0);
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!has(axes, axis)) continue;
      term.axes |= 1U << map[axis];
      to.strides[map[axis]] = strides[axis];
    }
    if (loads) term.payload = intern(to);
    for (TermId& operand : term.operands) {
      if (operand != kNoTerm)
        operand = moved[std::ranges::lower_bound(parts, operand) - parts.begin()];
    }
    moved.push_back(intern(term));
  }
  return moved.back();
}

// An operand has a lower number than its users, so all the mentions of a term come out together.
std::vector<TermId> Terms::closure(std::span<const TermId> roots) const {
  std::priority_queue<TermId> open(roots.begin(), roots.end());
  std::vector<TermId> found;
  while (!open.empty()) {
    const TermId id = open.top();
    open.pop();
    if (!found.empty() && found.back() == id) continue;
    found.push_back(id);
    for (const TermId operand : terms_[id].operands) {
      if (operand != kNoTerm) open.push(operand);
    }
  }
  std::ranges::reverse(found);
  return found;
}

Strides Terms::leading_strides(TermId id) const {
  Strides strides{};
  int most = 0;
  for (const TermId part : closure(id)) {
    const Term& term = terms_[part];
    if (term.kind != Term::kLoad || std::popcount(term.axes) <= most) continue;
    most = std::popcount(term.axes);
    strides = access(part).strides;
  }
  return strides;
}

}  // namespace tenon::ops::fusion
