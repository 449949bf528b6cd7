// The part of Lowering that deals with reductions and products.
#include <cmath>

#include "ops/graph/lowering.hpp"

namespace tenon::ops::fusion {

void Lowering::find_waiting_products() {
  for (size_t number = 0; number < nodes_.size(); ++number) {
    const Node& user = nodes_[number];
    if (values_[number].uses == 0 || always_rounds(user.dtype)) continue;
    const auto may_wait = [&](int32_t operand) {
      return values_[operand].uses == 1 && nodes_[operand].dtype == user.dtype;
    };
    if (user.name() == "sum") {
      // Each sum that waits takes an axis away, so no more than kAxes wait in a row.
      const int32_t in = user.operands[0];
      values_[in].waits = may_wait(in) && nodes_[in].name() == "sum" &&
                          count_of(shapes_[in]) < count_of(shapes_[nodes_[in].operands[0]]);
    } else if (user.name() == "add") {
      for (const int32_t operand : {user.operands[0], user.operands[1]}) {
        const Node& node = nodes_[operand];
        const bool unbiased = node.role() == Role::kMatmul && node.operands[2] == TENON_FUSION_NONE;
        values_[operand].waits = may_wait(operand) && (unbiased || node.name() == "sum") &&
                                 shapes_[operand] == shapes_[number];
        if (values_[operand].waits) break;
      }
    }
  }
}

TermId Lowering::add_to_product(int32_t number) {
  const Node& node = nodes_[number];
  for (size_t i = 0; i < 2 && node.name() == "add"; ++i) {
    Value& sum = values_[node.operands[i]];
    if (!sum.waits) continue;
    const TermId other = values_[node.operands[1 - i]].term;
    const bool is_stored = terms()[other].kind == Term::kLoad && !terms()[other].loose;
    Addend addend{is_stored && !values_[number].stays_loose ? other : kNoTerm,
                  values_[number].home};
    sum.term = contract(node.operands[i], addend);
    return addend.added ? sum.term : kNoTerm;
  }
  return kNoTerm;
}

TermId Lowering::contract(int32_t number, Addend& addend) {
  const Node& node = nodes_[number];
  if (node.role() == Role::kMatmul) return matmul(number, addend);
  const TermId product = node.adds_up() ? summed_product(number, addend) : kNoTerm;
  if (product != kNoTerm) return product;
  if (Value& in = values_[node.operands[0]]; in.waits) {
    Addend none;
    in.term = contract(node.operands[0], none);
  }
  return reduce(number);
}

TermId Lowering::multiply_as(int32_t number, const Product& product, tenon_dtype dtype,
                             Addend& addend) {
  ProductResult result{dtype, shapes_[number]};
  if (dtype == nodes_[number].dtype && nodes_[number].name() != "mean") {
    const int64_t elements =
        product.size(Product::kBatch) * product.size(Product::kM) * product.size(Product::kN);
    addend.added = addend.bias != kNoTerm && terms()[addend.bias].dtype == dtype &&
                   product.dtype == dtype && elements == count_of(result.shape);
    if (!addend.added && values_[number].stays_loose) return multiply_loosely(number, product);
    result.home = addend.added ? addend.home : values_[number].home;
    result.bias = addend.added ? addend.bias : kNoTerm;
  }
  return multiply(scheduler_, product, result);
}

TermId Lowering::multiply_loosely(int32_t number, const Product& product) {
  const TermId wide = multiply(scheduler_, product, {TENON_F32, shapes_[number]});
  const Access stored = terms().access(wide);
  return terms().load(stored, nodes_[number].dtype);
}

TermId Lowering::matmul(int32_t number, Addend& addend) {
  const Node& node = nodes_[number];
  const auto [a, b, bias] = std::tuple(node.operands[0], node.operands[1], node.operands[2]);
  Addend own;
  if (bias != TENON_FUSION_NONE) own = {terms().round(values_[bias].term), values_[number].home};
  const bool loose = values_[number].stays_loose;
  if (shapes_[a][kAxes - 1] == 0 || count_of(shapes_[number]) == 0) {
    return own.bias != kNoTerm ? bounded(terms().convert(own.bias, node.dtype), number)
                               : terms().number(node.dtype, 0);
  }
  const Product product =
      stated_product(terms(), values_[a].term, shapes_[a], values_[b].term, shapes_[b]);
  if (own.bias == kNoTerm) return multiply_as(number, product, node.dtype, addend);
  if (product.dtype == node.dtype && !loose) return multiply_as(number, product, node.dtype, own);

  // Halves that are held in f32. Vendors' libraries cannot add a bias to that, so it comes after.
  const TermId unbiased = multiply(scheduler_, product, {TENON_F32, shapes_[number]});
  const TermId wide_bias = terms().convert(own.bias, TENON_F32);
  return bounded(terms().apply("add", {unbiased, wide_bias, kNoTerm}, node.dtype), number);
}

TermId Lowering::summed_product(int32_t number, Addend& addend) {
  const Node& node = nodes_[number];
  const Node* first = &node;
  AxisMap map = axis_map(graph_, node);
  while (values_[first->operands[0]].waits) {
    first = &nodes_[first->operands[0]];
    const AxisMap later = std::exchange(map, axis_map(graph_, *first));
    for (int& axis : map) axis = axis == kDropped ? kDropped : later[axis];
  }
  const Shape& shape = shapes_[first->operands[0]];
  if (count_of(shape) == 0) return kNoTerm;
  const std::optional<Product> product = find_product(terms(), reduced_term(*first), shape, map);
  if (!product || is_better_reduced(terms(), *product)) return kNoTerm;

  const bool is_mean = node.reducer() == Reducer::kMean;
  const bool in_f32 = is_half(node.dtype) && (is_mean || product->dtype != node.dtype);
  const tenon_dtype dtype = in_f32 ? tenon_dtype{TENON_F32} : node.dtype;
  const TermId sum =
      in_f32 ? multiply_loosely(number, *product) : multiply_as(number, *product, dtype, addend);
  if (!is_mean) return always_rounds(node.dtype) ? terms().round(sum) : sum;
  const TermId count = terms().number(dtype, static_cast<double>(product->size(Product::kK)));
  const TermId mean = terms().apply("div", {sum, count, kNoTerm}, node.dtype);
  return always_rounds(node.dtype) ? terms().round(mean) : mean;
}

TermId Lowering::reduced_term(const Node& node) {
  const TermId in = values_[node.operands[0]].term;
  if (!node.adds_up()) return terms().round(in);
  return terms()[in].dtype == node.dtype ? in : terms().convert(in, node.dtype);
}

TermId Lowering::reduce(int32_t number) {
  const Node& node = nodes_[number];
  const Reducer reducer = node.reducer();
  const Shape& shape = shapes_[node.operands[0]];
  const AxisMap map = axis_map(graph_, node);
  const AxisSet reduced = reduced_axes(graph_, node) & axes_of(shape);
  if (count_of(shape) == 0) return terms().number(node.dtype, reducer == Reducer::kMean ? NAN : 0);
  if (reduced == 0 && reducer == Reducer::kArgmax) return terms().number(TENON_I64, 0);
  const TermId in = reduced_term(node);
  const bool loose = node.adds_up() && values_[number].stays_loose;
  if (reduced == 0) return bounded(terms().remap(loose ? in : terms().round(in), map), number);
  const Access to = loose ? scheduler_.scratch(TENON_F32, shapes_[number]) : place_for(number);
  scheduler_.reduce(reducer, to.before(map), in, shape, reduced);
  return terms().load(to, node.dtype);
}

}  // namespace tenon::ops::fusion
