// From a graph and the sizes of a run to a Schedule.
//
// Each node becomes a term. Nothing is stored until it must be: the result of a reduction, a
// product or a draw, an expression that outgrows one kernel, and at last the outputs. A pointwise
// value that several stages need is computed again in each, which costs less than a trip through
// memory.
#include <tenon/cpp/op.hpp>

#include <cmath>

#include "ops/src/fusion/product.hpp"

namespace tenon::ops::fusion {
namespace {

// The same tensor, along the axes that `map` takes to its own.
Access pulled_back(const Access& access, const AxisMap& map) {
  Access result{access.buffer, access.dtype};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (map[axis] != kDropped) result.strides[axis] = access.strides[map[axis]];
  }
  return result;
}

class Lowering {
 public:
  Lowering(const Graph& graph, const Run& run, uint32_t call_flags)
      : graph_(graph),
        nodes_(graph.nodes()),
        run_(run),
        call_flags_(call_flags),
        shapes_(infer_shapes(graph, run)),
        values_(nodes_.size()) {}

  Schedule schedule() && {
    bind_arguments();
    look_ahead();
    for (int32_t number = 0; number < std::ssize(nodes_); ++number) {
      Value& value = values_[number];
      if (value.uses > 0 && value.term == kNoTerm && !value.waits) value.term = lower(number);
    }
    write_outputs();
    return std::move(scheduler_).finish();
  }

 private:
  struct Value {
    TermId term = kNoTerm;
    int32_t uses = 0;
    std::optional<Access> home;  // The output that it ends up as, if only views lie between.
    bool waits = false;          // It may be a product, and its one user adds a bias to it.
  };

  Terms& terms() { return scheduler_.terms(); }
  bool computes_in_half() const { return (call_flags_ & TENON_CALL_COMPUTE_IN_HALF) != 0; }

  void bind_arguments() {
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

  // Finds the nodes that are needed, their homes, and the products that wait for a bias.
  void look_ahead() {
    for (size_t number = nodes_.size(); number-- > 0;) {
      const Node& node = nodes_[number];
      Value& value = values_[number];
      if (node.kind == NodeKind::kOutput || node.kind == NodeKind::kRandom) ++value.uses;
      if (value.uses == 0) continue;
      for (const int32_t operand : node.operands) {
        if (operand != TENON_FUSION_NONE) ++values_[operand].uses;
      }
      const int32_t in = node.operands[0];
      if (!value.home || in == TENON_FUSION_NONE || nodes_[in].dtype != node.dtype) continue;
      if (node.kind == NodeKind::kOutput || node.kind == NodeKind::kCast) {
        values_[in].home = value.home;
      } else if (node.kind == NodeKind::kView &&
                 count_of(shapes_[in]) == count_of(shapes_[number])) {
        values_[in].home = pulled_back(*value.home, axis_map(graph_, node));
      }
    }
    for (size_t number = 0; number < nodes_.size(); ++number) {
      const Node& node = nodes_[number];
      if (values_[number].uses == 0 || node.name() != "add") continue;
      if (is_half(node.dtype) && computes_in_half()) continue;  // The product is rounded first.
      for (const int32_t operand : {node.operands[0], node.operands[1]}) {
        const Node& sum = nodes_[operand];
        const bool unbiased = sum.kind == NodeKind::kMatmul && sum.operands[2] == TENON_FUSION_NONE;
        values_[operand].waits = (unbiased || sum.name() == "sum") && values_[operand].uses == 1 &&
                                 sum.dtype == node.dtype && shapes_[operand] == shapes_[number];
        if (values_[operand].waits) break;
      }
    }
  }

  TermId lower(int32_t number) {
    const Node& node = nodes_[number];
    const auto in = [&] { return values_[node.operands[0]].term; };
    switch (node.kind) {
      case NodeKind::kConstant: return terms().constant(node.dtype, node.bits[0]);
      case NodeKind::kRandom: return draw(number);
      case NodeKind::kView: return terms().remap(in(), axis_map(graph_, node));
      case NodeKind::kReduce:
      case NodeKind::kMatmul: {
        Addend none;
        return contract(number, none);
      }
      case NodeKind::kOutput: return in();
      default: break;
    }
    const TermId biased = add_to_product(number);
    return biased != kNoTerm ? biased : expression(number);
  }

  // ---- Expressions. ----

  // Stores the longest operand for as long as the result is too much for one kernel.
  TermId expression(int32_t number) {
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

  // For a node that adds little to the term of an operand.
  TermId bounded(TermId id, int32_t number) {
    return scheduler_.fits({&id, 1}, shapes_[number]) ? id : scheduler_.store(id, shapes_[number]);
  }

  TermId evaluate(int32_t number) {
    const Node& node = nodes_[number];
    if (node.kind == NodeKind::kPointwise) return pointwise(node);
    const TermId cast = terms().convert(values_[node.operands[0]].term, node.dtype);
    return node.kind == NodeKind::kFull ? terms().spread(cast, axes_of(shapes_[number])) : cast;
  }

  TermId pointwise(const Node& node) {
    const PointwiseDtypes dtypes = graph_.dtypes_of(node, call_flags_);
    std::string_view name = node.name();
    std::array<TermId, 3> operands = {kNoTerm, kNoTerm, kNoTerm};
    for (size_t i = 0; i < operands.size(); ++i) {
      if (node.operands[i] == TENON_FUSION_NONE) continue;
      const TermId id = operands[i] = values_[node.operands[i]].term;
      const bool stays_loose =
          terms()[id].loose && terms()[id].dtype == dtypes.result && !is_half(dtypes.computed);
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
      if (high != kNoTerm)
        result = terms().apply("minimum", {result, high, kNoTerm}, dtypes.result);
    }
    return computes_in_half() ? terms().round(result) : result;
  }

  // ---- What is always stored. ----

  Access place_for(int32_t number) {
    const std::optional<Access>& home = values_[number].home;
    return home ? *home : scheduler_.scratch(nodes_[number].dtype, shapes_[number]);
  }

  TermId draw(int32_t number) {
    const Node& node = nodes_[number];
    const Access to = place_for(number);
    const auto [first, second] = std::bit_cast<std::array<double, 2>>(node.bits);
    scheduler_.add({Stage::kRandom,
                    {Scheduler::operand(to, shapes_[number]), state_},
                    node.name(),
                    {arg::real(first), arg::real(second)}});
    return terms().load(to);
  }

  // A bias that a product may add, and where the sum of the two is then wanted.
  struct Addend {
    TermId bias = kNoTerm;
    std::optional<Access> home;
    bool added = false;
  };

  // Lowers the operand that waits for this node, if any. Returns the node's term if that did it
  // all.
  TermId add_to_product(int32_t number) {
    const Node& node = nodes_[number];
    for (size_t i = 0; i < 2 && node.name() == "add"; ++i) {
      Value& sum = values_[node.operands[i]];
      if (!sum.waits) continue;
      const TermId other = values_[node.operands[1 - i]].term;
      const bool is_stored = terms()[other].kind == Term::kLoad && !terms()[other].loose;
      Addend addend{is_stored ? other : kNoTerm, values_[number].home};
      sum.term = contract(node.operands[i], addend);
      return addend.added ? sum.term : kNoTerm;
    }
    return kNoTerm;
  }

  TermId contract(int32_t number, Addend& addend) {
    return nodes_[number].kind == NodeKind::kMatmul ? matmul(number, addend)
                                                    : reduce(number, addend);
  }

  // The product as `dtype`, with the addend if it can take it.
  TermId multiply_as(int32_t number, const Product& product, tenon_dtype dtype, Addend& addend) {
    ProductResult result{dtype, shapes_[number]};
    if (dtype == nodes_[number].dtype && nodes_[number].name() != "mean") {
      const AxisSet axes = terms()[product.factors[0]].axes | terms()[product.factors[1]].axes;
      const bool whole = nodes_[number].kind == NodeKind::kMatmul ||
                         axes == axes_of(shapes_[nodes_[number].operands[0]]);
      addend.added = addend.bias != kNoTerm && whole && product.dtype == dtype &&
                     terms()[addend.bias].dtype == dtype;
      result.home = addend.added ? addend.home : values_[number].home;
      result.bias = addend.added ? addend.bias : kNoTerm;
    }
    return multiply(scheduler_, product, result);
  }

  TermId matmul(int32_t number, Addend& addend) {
    const Node& node = nodes_[number];
    const auto [a, b, bias] = node.operands;
    Addend own;
    if (bias != TENON_FUSION_NONE) own = {terms().round(values_[bias].term), values_[number].home};
    const auto own_bias = [&] { return terms().convert(own.bias, node.dtype); };
    if (shapes_[a][kAxes - 1] == 0 || count_of(shapes_[number]) == 0) {
      return own.bias != kNoTerm ? bounded(own_bias(), number) : terms().number(node.dtype, 0);
    }
    const Product product =
        stated_product(terms(), values_[a].term, shapes_[a], values_[b].term, shapes_[b]);
    if (own.bias == kNoTerm) return multiply_as(number, product, node.dtype, addend);
    if (product.dtype == node.dtype) return multiply_as(number, product, node.dtype, own);

    // Halves with an f32 result. Vendors' libraries cannot add a bias to that, so it comes after.
    const TermId unbiased = multiply(scheduler_, product, {node.dtype, shapes_[number]});
    return bounded(terms().apply("add", {unbiased, own_bias(), kNoTerm}, node.dtype), number);
  }

  TermId reduce(int32_t number, Addend& addend) {
    const Node& node = nodes_[number];
    const Reducer reducer = node.reducer();
    const Shape& shape = shapes_[node.operands[0]];
    const AxisMap map = axis_map(graph_, node);
    const AxisSet reduced = reduced_axes(graph_, node) & axes_of(shape);
    const bool adds = reducer == Reducer::kSum || reducer == Reducer::kMean;
    if (count_of(shape) == 0)
      return terms().number(node.dtype, reducer == Reducer::kMean ? NAN : 0);
    if (reduced == 0 && reducer == Reducer::kArgmax) return terms().number(TENON_I64, 0);

    TermId in = values_[node.operands[0]].term;
    if (!adds || terms()[in].dtype != node.dtype) {
      in = adds ? terms().convert(in, node.dtype) : terms().round(in);
    }
    if (reduced == 0) return bounded(terms().remap(terms().round(in), map), number);

    const std::optional<Product> product =
        adds ? find_product(terms(), in, shape, map) : std::nullopt;
    if (!product || is_better_reduced(terms(), *product)) {
      const Access to = place_for(number);
      scheduler_.reduce(reducer, pulled_back(to, map), in, shape, reduced);
      return terms().load(to);
    }
    const bool is_mean = reducer == Reducer::kMean;
    const bool in_f32 = is_half(node.dtype) && (is_mean || product->dtype != node.dtype);
    const tenon_dtype dtype = in_f32 ? tenon_dtype{TENON_F32} : node.dtype;
    TermId result = multiply_as(number, *product, dtype, addend);
    if (is_mean) {
      const TermId count = terms().number(dtype, static_cast<double>(product->size(Product::kK)));
      result = terms().apply("div", {result, count, kNoTerm}, dtype);
    }
    return terms().convert(result, node.dtype);
  }

  // Those of one shape share a kernel, as far as they fit.
  void write_outputs() {
    std::map<Shape, std::vector<Scheduler::Write>> groups;
    for (size_t number = 0; number < nodes_.size(); ++number) {
      const auto& [term, uses, home, waits] = values_[number];
      if (nodes_[number].kind != NodeKind::kOutput || !home) continue;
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
    for (auto& [shape, group] : groups) scheduler_.write(std::move(group), shape);
  }

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  const Run& run_;
  const uint32_t call_flags_;
  const std::vector<Shape> shapes_;
  std::vector<Value> values_;  // By node.
  Scheduler scheduler_;
  StageOperand state_{};
};

}  // namespace

Schedule make_schedule(const Graph& graph, const Run& run, uint32_t call_flags) {
  return Lowering(graph, run, call_flags).schedule();
}

}  // namespace tenon::ops::fusion
