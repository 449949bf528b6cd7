#include "ops/graph/lowering.hpp"

#include <tenon/cpp/op.hpp>

namespace tenon::ops::fusion {

Schedule make_schedule(const Graph& graph, const Run& run, uint32_t call_flags) {
  return Lowering(graph, run, call_flags).schedule();
}

Lowering::Lowering(const Graph& graph, const Run& run, uint32_t call_flags)
    : graph_(graph),
      nodes_(graph.nodes()),
      run_(run),
      call_flags_(call_flags),
      shapes_(infer_shapes(graph, run)),
      values_(nodes_.size()) {}

Schedule Lowering::schedule() && {
  bind_arguments();
  find_uses_and_homes();
  find_loose_values();
  find_waiting_products();
  for (int32_t number = 0; number < std::ssize(nodes_); ++number) {
    Value& value = values_[number];
    if (value.uses > 0 && value.term == kNoTerm && !value.waits) value.term = lower(number);
  }
  write_outputs();
  Schedule result = std::move(scheduler_).finish();
  result.narrowed = narrowed_scalars();
  return result;
}

std::vector<std::pair<size_t, tenon_dtype>> Lowering::narrowed_scalars() const {
  std::vector<std::pair<size_t, tenon_dtype>> narrowed;
  std::map<int32_t, size_t> scalars;  // From a node to its place among the inputs.
  size_t inputs = 0;
  for (int32_t number = 0; number < std::ssize(nodes_); ++number) {
    if (nodes_[number].kind == NodeKind::kInput && run_.inputs[inputs++].device != run_.device) {
      scalars[number] = inputs - 1;
    }
    const auto [operands, dtype] = graph_.implicit_casts(nodes_[number]);
    if (values_[number].uses == 0 || !is_integer(dtype)) continue;
    for (const int32_t operand : operands) {
      const auto found = scalars.find(operand);
      if (found != scalars.end() && nodes_[operand].dtype != dtype) {
        narrowed.emplace_back(found->second, dtype);
      }
    }
  }
  return narrowed;
}

void Lowering::bind_arguments() {
  size_t inputs = 0;
  size_t outputs = 0;
  const auto bind = [&](Buffer::Kind kind, size_t index, const tenon_tensor& tensor) {
    return Access{scheduler_.add_buffer({kind, index}), tensor.dtype, strides_of(tensor)};
  };
  for (size_t number = 0; number < nodes_.size(); ++number) {
    Value& value = values_[number];
    if (nodes_[number].kind == NodeKind::kInput) {
      const tenon_tensor& tensor = run_.inputs[inputs];
      const Access access = bind(Buffer::kInput, inputs++, tensor);
      value.term = tensor.device == run_.device ? terms().load(access) : terms().scalar(access);
    } else if (nodes_[number].kind == NodeKind::kOutput) {
      value.home = bind(Buffer::kOutput, outputs, run_.outputs[outputs]);
      ++outputs;
    }
  }
  if (run_.state != nullptr) state_ = {scheduler_.add_buffer({Buffer::kState}), *run_.state};
}

void Lowering::find_uses_and_homes() {
  for (size_t number = nodes_.size(); number-- > 0;) {
    const Node& node = nodes_[number];
    Value& value = values_[number];
    if (node.kind == NodeKind::kOutput || node.role() == Role::kRandom) ++value.uses;
    if (value.uses == 0) continue;
    for (const int32_t operand : node.operands) {
      if (operand != TENON_FUSION_NONE) ++values_[operand].uses;
    }
    if (!value.home || node.operands.empty()) continue;
    const int32_t in = node.operands[0];
    const bool is_copy = node.role() == Role::kCast && nodes_[in].dtype == node.dtype;
    if (node.kind == NodeKind::kOutput || is_copy) {
      values_[in].home = value.home;
    } else if (node.kind == NodeKind::kView && count_of(shapes_[in]) == count_of(shapes_[number])) {
      values_[in].home = value.home->before(axis_map(graph_, node));
    }
  }
}

void Lowering::find_loose_values() {
  // These give the same result whether their operand is rounded or their result.
  constexpr std::array<std::string_view, 8> kIndifferent = {
      "broadcast", "neg", "abs", "relu", "minimum", "maximum", "clamp", "where"};
  for (size_t number = nodes_.size(); number-- > 0;) {
    const Node& user = nodes_[number];
    if (values_[number].uses == 0 || !is_half(user.dtype) || always_rounds(user.dtype)) continue;
    const bool wants_loose = std::ranges::count(kIndifferent, user.name()) != 0
                                 ? values_[number].stays_loose
                                 : user.role() == Role::kPointwise || user.adds_up();
    for (const int32_t operand : user.operands) {
      if (operand == TENON_FUSION_NONE || nodes_[operand].dtype != user.dtype) continue;
      values_[operand].stays_loose |= wants_loose;
    }
  }
}

TermId Lowering::lower(int32_t number) {
  const Node& node = nodes_[number];
  const auto in = [&] { return values_[node.operands[0]].term; };
  if (node.kind == NodeKind::kConstant) return terms().constant(node.dtype, node.element());
  if (node.kind == NodeKind::kView) return terms().remap(in(), axis_map(graph_, node));
  if (node.kind == NodeKind::kOutput) return in();
  Addend none;
  switch (node.role()) {
    case Role::kOpaque:
    case Role::kRandom: return call(number);
    case Role::kReduce:
    case Role::kMatmul: return contract(number, none);
    default: break;
  }
  const TermId biased = add_to_product(number);
  return biased != kNoTerm ? biased : expression(number);
}

// Stores the longest operand for as long as the result is too much for one kernel.
TermId Lowering::expression(int32_t number) {
  for (;;) {
    const TermId result = evaluate(number);
    if (scheduler_.fits({&result, 1}, shapes_[number])) return result;
    int32_t longest = TENON_FUSION_NONE;
    size_t most = 1;
    for (const int32_t operand : nodes_[number].operands) {
      if (operand == TENON_FUSION_NONE) continue;
      const size_t length = terms().closure(values_[operand].term).size();
      if (length > most) std::tie(longest, most) = std::pair(operand, length);
    }
    if (longest == TENON_FUSION_NONE) return result;
    values_[longest].term = scheduler_.store(values_[longest].term, shapes_[longest]);
  }
}

TermId Lowering::bounded(TermId id, int32_t number) {
  return scheduler_.fits({&id, 1}, shapes_[number]) ? id : scheduler_.store(id, shapes_[number]);
}

TermId Lowering::evaluate(int32_t number) {
  const Node& node = nodes_[number];
  if (node.role() == Role::kPointwise) return pointwise(node);
  const TermId cast = terms().convert(values_[node.operands[0]].term, node.dtype);
  return node.role() == Role::kFill ? terms().spread(cast, axes_of(shapes_[number])) : cast;
}

TermId Lowering::pointwise(const Node& node) {
  const PointwiseDtypes dtypes = graph_.dtypes_of(node, call_flags_);
  std::string_view name = node.name();
  std::array<TermId, 3> operands = {kNoTerm, kNoTerm, kNoTerm};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (node.operands[i] == TENON_FUSION_NONE) continue;
    const TermId id = operands[i] = values_[node.operands[i]].term;
    const bool stays_loose = terms()[id].loose && terms()[id].dtype == dtypes.result;
    if (stays_loose || (name == "where" && i == 0)) continue;
    operands[i] = terms().convert(id, dtypes.computed);
    if (is_half(dtypes.computed)) operands[i] = terms().convert(operands[i], TENON_F32);
  }

  if (name == "bitwise_not" && dtypes.result == TENON_BOOL) name = "logical_not";
  const auto [x, low, high] = operands;
  TermId result = x;
  if (name != "clamp") {
    result = terms().apply(name, operands, dtypes.result);
  } else {
    if (low != kNoTerm) result = terms().apply("maximum", {result, low, kNoTerm}, dtypes.result);
    if (high != kNoTerm) result = terms().apply("minimum", {result, high, kNoTerm}, dtypes.result);
  }
  return always_rounds(dtypes.result) ? terms().round(result) : result;
}

Access Lowering::place_for(int32_t number) {
  const std::optional<Access>& home = values_[number].home;
  return home ? *home : scheduler_.scratch(nodes_[number].dtype, shapes_[number]);
}

Access Lowering::in_memory(int32_t number) {
  TermId& stored = values_[number].stored;
  if (stored == kNoTerm) stored = terms().round(values_[number].term);
  if (terms()[stored].kind != Term::kLoad) stored = scheduler_.store(stored, shapes_[number]);
  return terms().access(stored);
}

TermId Lowering::call(int32_t number) {
  const Node& node = nodes_[number];
  const auto whole = [&](const Access& access, int32_t value) {
    return Scheduler::operand(access, shapes_[value], nodes_[value].rank);
  };
  const Access to = place_for(number);
  Stage stage{node.role() == Role::kRandom ? Stage::kRandom : Stage::kOperator,
              {whole(to, number)},
              node.name(),
              {kOperand}};
  auto operand = node.operands.begin();
  auto attribute = node.attributes.begin();
  for (const tenon_param& param : node.callee().params()) {
    if (param.kind != TENON_ARG_TENSOR) {
      stage.arguments.push_back(*attribute++);
    } else if (const int32_t in = *operand++; in == TENON_FUSION_NONE && !is_state(param)) {
      stage.arguments.emplace_back(arg::none());
    } else {
      stage.operands.push_back(is_state(param) ? state_ : whole(in_memory(in), in));
      stage.arguments.emplace_back(kOperand);
    }
  }
  scheduler_.add(std::move(stage));
  return terms().load(to);
}

// Those of one shape share a kernel, as far as they fit.
void Lowering::write_outputs() {
  std::map<Shape, std::vector<Scheduler::Write>> groups;
  for (size_t number = 0; number < nodes_.size(); ++number) {
    const std::optional<Access>& home = values_[number].home;
    if (nodes_[number].kind != NodeKind::kOutput || !home) continue;
    const TermId term = values_[number].term;
    const Shape& shape = shapes_[number];
    if (terms()[term].kind == Term::kLoad) {
      if (terms().access(term) != *home) scheduler_.write({{*home, term}}, shape);
      continue;
    }
    std::vector<Scheduler::Write>& group = groups[shape];
    std::vector<TermId> roots = {term};
    for (const Scheduler::Write& write : group) roots.push_back(write.from);
    if (!group.empty() && !scheduler_.fits(roots, shape)) {
      scheduler_.write(std::exchange(group, {}), shape);
    }
    group.push_back({*home, term});
  }
  for (const auto& [shape, group] : groups) scheduler_.write(group, shape);
}

}  // namespace tenon::ops::fusion
