#include "ops/graph/product.hpp"

namespace tenon::ops::fusion {
namespace {

constexpr size_t kMaxFactors = 16;

// Takes a product apart for as long as a factor is a product that has all of its axes.
std::vector<TermId> factors_of(const Terms& terms, TermId id) {
  std::vector<TermId> factors = {id};
  for (size_t i = 0; i < factors.size() && factors.size() < kMaxFactors;) {
    const Term factor = terms[factors[i]];
    if (factor.applies("mul") && factor.axes == terms[id].axes) {
      factors[i] = factor.operands[0];
      factors.push_back(factor.operands[1]);
    } else {
      ++i;
    }
  }
  return factors;
}

// Gathers the factors into two, which do not have the same axes. Neither gains an axis by it.
std::optional<std::array<TermId, 2>> two_sides(Terms& terms, TermId id, AxisSet summed) {
  std::vector<TermId> factors = factors_of(terms, id);
  std::ranges::stable_sort(factors, {}, [&](TermId f) { return -std::popcount(terms[f].axes); });
  const AxisSet first = terms[factors[0]].axes;
  const auto second = std::ranges::find_if(factors, [&](TermId factor) {
    const AxisSet axes = terms[factor].axes;
    return axes != first && within(summed, axes) && (first | axes) == terms[id].axes;
  });
  if (second == factors.end()) return std::nullopt;

  std::array sides = {factors[0], *second};
  factors.erase(second);
  for (const TermId factor : std::span(factors).subspan(1)) {
    TermId& side = sides[within(terms[factor].axes, terms[sides[1]].axes) ? 1 : 0];
    if (!within(terms[factor].axes, terms[side].axes)) return std::nullopt;
    side = terms.apply("mul", {side, factor, kNoTerm}, terms[id].held());
  }
  return sides;
}

// Within a role, the order in which a tensor with these strides has the axes.
void sort_axes(Product::Axes& axes, Product::Matrix matrix, const Strides& strides) {
  std::ranges::stable_sort(
      axes, {}, [&](const Product::Axis& axis) { return -std::abs(strides[axis.at[matrix]]); });
}

// Halves that were only widened are multiplied as halves.
void choose_dtype(Terms& terms, Product& product) {
  const auto [a, b] = product.factors;
  const std::array narrowed = {terms.narrow(a), terms.narrow(b)};
  const bool narrows = terms[narrowed[0]].dtype == terms[narrowed[1]].dtype;
  if (narrows) product.factors = narrowed;
  product.dtype = terms[product.factors[0]].held();
}

}  // namespace

int64_t Product::size(Role role) const {
  int64_t product = 1;
  for (const Axis& axis : axes[role]) product *= axis.size;
  return product;
}

std::optional<Product> find_product(Terms& terms, TermId id, const Shape& shape,
                                    const AxisMap& map) {
  AxisSet summed = 0;
  for (int axis = 0; axis < kAxes; ++axis) summed |= (map[axis] == kDropped ? 1U : 0U) << axis;
  summed &= axes_of(shape);
  auto sides = summed == 0 ? std::nullopt : two_sides(terms, id, summed);
  if (!sides || !within(summed, terms[(*sides)[0]].axes)) return std::nullopt;

  // The factor with the first axis that only one has is `a`, so that M comes before N.
  const AxisSet single = terms[(*sides)[0]].axes ^ terms[(*sides)[1]].axes;
  if (has(terms[(*sides)[1]].axes, std::countr_zero(single))) std::swap((*sides)[0], (*sides)[1]);
  Product product{*sides};
  const auto [a, b] = product.factors;
  for (int axis = 0; axis < kAxes; ++axis) {
    // Along an axis that neither has, the result is only broadcast.
    if (!has(terms[id].axes, axis)) continue;
    const Product::Role kept = !has(single, axis)         ? Product::kBatch
                               : has(terms[a].axes, axis) ? Product::kM
                                                          : Product::kN;
    product.axes[has(summed, axis) ? Product::kK : kept].push_back(
        {shape[axis], {axis, axis, map[axis]}});
  }
  const Strides a_strides = terms.leading_strides(a);
  for (const Product::Role role : {Product::kBatch, Product::kM, Product::kK}) {
    sort_axes(product.axes[role], Product::kA, a_strides);
  }
  sort_axes(product.axes[Product::kN], Product::kB, terms.leading_strides(b));
  choose_dtype(terms, product);
  return product;
}

Product stated_product(Terms& terms, TermId a, const Shape& a_shape, TermId b,
                       const Shape& b_shape) {
  constexpr int kRows = kAxes - 2;
  constexpr int kColumns = kAxes - 1;
  Product product{{terms.round(a), terms.round(b)}};
  const auto add = [&](Product::Role role, int64_t size, std::array<int, 3> at) {
    if (size != 1) product.axes[role].push_back({size, at});
  };
  for (int axis = 0; axis < kRows; ++axis) {
    add(Product::kBatch, a_shape[axis] == 1 ? b_shape[axis] : a_shape[axis], {axis, axis, axis});
  }
  add(Product::kM, a_shape[kRows], {kRows, kDropped, kRows});
  add(Product::kN, b_shape[kColumns], {kDropped, kColumns, kColumns});
  add(Product::kK, a_shape[kColumns], {kColumns, kRows, kDropped});
  choose_dtype(terms, product);
  return product;
}

}  // namespace tenon::ops::fusion
