#include "ops/graph/scheduler.hpp"

#include <tenon/cpp/op.hpp>

namespace tenon::ops::fusion {
namespace {

// The attribute of a reduction over the last few axes.
constexpr std::array<int64_t, kAxes> kLastAxes = {-1, -2,  -3,  -4,  -5,  -6,  -7,  -8,
                                                  -9, -10, -11, -12, -13, -14, -15, -16};

std::vector<int> listed(AxisSet axes) {
  std::vector<int> list;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (has(axes, axis)) list.push_back(axis);
  }
  return list;
}

StageOperand operand_along(const Access& access, const Shape& shape, const std::vector<int>& axes) {
  StageOperand result{access.buffer, {.dtype = access.dtype}};
  for (const int axis : axes) {
    result.tensor.shape[result.tensor.rank] = shape[axis];
    result.tensor.strides[result.tensor.rank++] = access.strides[axis];
  }
  return result;
}

}  // namespace

int32_t Scheduler::add_buffer(const Buffer& buffer) {
  schedule_.buffers.push_back(buffer);
  return static_cast<int32_t>(schedule_.buffers.size() - 1);
}

Access Scheduler::scratch(tenon_dtype dtype, const Shape& shape, const Strides& strides) {
  const int64_t size = aligned_bytes(count_of(shape) * element_bytes(dtype));
  return {add_buffer({.kind = Buffer::kScratch, .size = size}), dtype, strides};
}

void Scheduler::add(Stage stage) {
  if (element_count(stage.operands[0].tensor) != 0) schedule_.stages.push_back(std::move(stage));
}

StageOperand Scheduler::operand(const Access& access, const Shape& shape) {
  return operand_along(access, shape, listed(axes_of(shape)));
}

StageOperand Scheduler::operand(const Access& access, const Shape& shape, uint32_t rank) {
  StageOperand result = operand_along(access, shape, listed(~0U << (kAxes - rank)));
  // A kernel may ask for the strides of a dense tensor, even where they are never stepped along.
  tenon_tensor dense = result.tensor;
  set_dense_strides(dense);
  for (uint32_t axis = 0; axis < rank; ++axis) {
    if (dense.shape[axis] == 1) result.tensor.strides[axis] = dense.strides[axis];
  }
  return result;
}

bool Scheduler::fits(std::span<const TermId> roots, const Shape& shape, size_t most_terms) const {
  const std::vector<TermId> parts = terms_.closure(roots);
  const auto count = [&](Term::Kind kind) -> size_t {
    return std::ranges::count_if(parts, [&](TermId part) { return terms_[part].kind == kind; });
  };
  return parts.size() <= most_terms &&
         portable::Expression::fits(roots.size() + count(Term::kLoad), count(Term::kScalar),
                                    std::popcount(axes_of(shape)));
}

TermId Scheduler::store(TermId id, const Shape& shape) {
  const Term term = terms_[id];
  const Shape own = only(shape, term.axes);
  const Access to = scratch(term.held(), own);
  write({{to, id}}, own);
  return terms_.load(to, term.dtype);
}

// A term that fits along its own axes may not once it is broadcast, as each axis takes parameters.
TermId Scheduler::fitted(TermId id, const Shape& shape) {
  const bool is_broadcast = terms_[id].axes != axes_of(shape);
  return is_broadcast && !fits({&id, 1}, shape, SIZE_MAX) ? store(id, shape) : id;
}

TermId Scheduler::plain_load(TermId id, tenon_dtype dtype) const {
  const Term term = terms_[id];
  if (term.kind == Term::kCast && term.dtype == dtype) id = term.operands[0];
  return terms_[id].kind == Term::kLoad ? id : kNoTerm;
}

void Scheduler::compile(Stage& stage, std::span<const TermId> roots, const Shape& shape,
                        const std::vector<int>& axes) const {
  for (const int axis : axes) stage.shape.push_back(shape[axis]);
  const std::vector<TermId> parts = terms_.closure(roots);
  std::map<TermId, uint64_t> operand_of;
  for (const Term::Kind kind : {Term::kLoad, Term::kScalar}) {
    for (const TermId part : parts) {
      if (terms_[part].kind != kind) continue;
      operand_of[part] = stage.operands.size();
      stage.operands.push_back(operand_along(terms_.access(part), shape,
                                             kind == Term::kLoad ? axes : std::vector<int>()));
    }
  }
  std::map<TermId, int32_t> instruction_of = {{kNoTerm, -1}};
  for (const TermId part : parts) {
    Term term = terms_[part];
    for (TermId& operand : term.operands) operand = instruction_of[operand];
    if (term.kind == Term::kSpread) {
      instruction_of[part] = term.operands[0];
      continue;
    }
    instruction_of[part] = static_cast<int32_t>(stage.code.size());
    stage.code.push_back({term.kind, term.held(), term.operands,
                          operand_of.contains(part) ? operand_of[part] : term.payload});
  }
  for (const TermId root : roots) stage.results.push_back(instruction_of[root]);
}

void Scheduler::write(const std::vector<Write>& writes, const Shape& shape) {
  if (count_of(shape) == 0) return;
  Stage stage{Stage::kPointwise};
  std::vector<TermId> roots;
  for (const auto& [to, from] : writes) {
    stage.operands.push_back(operand(to, shape));
    roots.push_back(fitted(from, shape));
  }
  const TermId plain = plain_load(roots[0], writes[0].to.dtype);
  if (roots.size() == 1 && plain != kNoTerm) {
    stage.op = "copy";
    stage.operands.push_back(operand(terms_.access(plain), shape));
  } else {
    compile(stage, roots, shape, listed(axes_of(shape)));
  }
  add(std::move(stage));
}

void Scheduler::reduce(Reducer reducer, const Access& to, TermId id, const Shape& shape,
                       AxisSet reduced) {
  if (count_of(shape) == 0) return;
  id = fitted(id, shape);
  std::vector<int> axes = listed(axes_of(shape) & ~reduced);
  Stage stage{Stage::kReduction, {operand_along(to, shape, axes)}};
  std::ranges::copy(listed(reduced), std::back_inserter(axes));
  stage.reducer = reducer;
  stage.reduced = std::popcount(reduced);

  // A sum casts its input itself, which is what a loose one must not get.
  const bool adds = reducer == Reducer::kSum || reducer == Reducer::kMean;
  const TermId plain = terms_[id].loose ? kNoTerm : plain_load(id, adds ? to.dtype : 0);
  if (plain == kNoTerm) {
    compile(stage, {&id, 1}, shape, axes);
  } else {
    stage.op = kReducers[static_cast<size_t>(reducer)];
    stage.operands.push_back(operand_along(terms_.access(plain), shape, axes));
    stage.arguments = {kOperand, kOperand,
                       reducer == Reducer::kArgmax
                           ? arg::integer(-1)
                           : arg::integers(std::span(kLastAxes).first(stage.reduced)),
                       arg::boolean(false)};
    if (adds) stage.arguments.emplace_back(arg::dtype(to.dtype));
  }
  add(std::move(stage));
}

Schedule Scheduler::finish() && {
  schedule_.place_scratch();
  return std::move(schedule_);
}

}  // namespace tenon::ops::fusion
