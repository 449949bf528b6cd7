#include "ops/src/fusion/product.hpp"

#include <tenon/cpp/op.hpp>

namespace tenon::ops::fusion {
namespace {

using Axes = std::vector<Product::Axis>;

constexpr size_t kMaxFactors = 16;

// ---- Recognizing. ----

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
void sort_axes(Axes& axes, Product::Matrix matrix, const Strides& strides) {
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

// ---- Laying out. ----

// One of the three matrices, with all the axes of a role taken as one.
class MatrixView {
 public:
  MatrixView(const Product& product, Product::Matrix matrix)
      : product_(product),
        matrix_(matrix),
        rows_(matrix == Product::kB ? Product::kK : Product::kM),
        columns_(matrix == Product::kA ? Product::kK : Product::kN) {}

  // Whether each role takes one stride.
  bool merges(const Strides& strides) const {
    return stride(rows_, strides) && stride(columns_, strides);
  }

  // Whether a tensor can be used where it is. Between two matrices it must also be laid out as
  // vendors' libraries want, as a copy costs little beside the product.
  bool suits(const Strides& strides) const {
    const auto [row, column] = std::pair(stride(rows_, strides), stride(columns_, strides));
    if (!row || !column) return false;
    if (product_.size(Product::kM) == 1 || product_.size(Product::kN) == 1) return true;
    return std::min(*row, *column) == 1;
  }

  // The shape of a copy, with those batch axes that are among `axes`.
  Shape shape(AxisSet axes) const {
    Shape sizes = unit_shape();
    for (const Product::Role role : {Product::kBatch, rows_, columns_}) {
      for (const auto& [size, at] : product_.axes[role]) {
        if (role != Product::kBatch || has(axes, at[matrix_])) sizes[at[matrix_]] = size;
      }
    }
    return sizes;
  }

  // Dense strides for it, by columns if `like` is.
  Strides dense(const Shape& sizes, const Strides& like) const {
    const auto innermost = [&](Product::Role role) {
      const Axes& axes = product_.axes[role];
      return axes.empty() ? 0 : std::abs(like[axes.back().at[matrix_]]);
    };
    const bool by_columns = innermost(rows_) != 0 && innermost(rows_) < innermost(columns_);
    Strides strides{};
    int64_t next = 1;
    for (const Product::Role role :
         {by_columns ? rows_ : columns_, by_columns ? columns_ : rows_, Product::kBatch}) {
      for (auto axis = product_.axes[role].rbegin(); axis != product_.axes[role].rend(); ++axis) {
        const int own = axis->at[matrix_];
        if (sizes[own] != 1) strides[own] = std::exchange(next, next * sizes[own]);
      }
    }
    return strides;
  }

  // As `matmul` takes it. The strides must merge.
  StageOperand operand(const Access& access) const {
    StageOperand result{access.buffer, {.dtype = access.dtype}};
    const auto add = [&tensor = result.tensor](int64_t size, int64_t step) {
      tensor.shape[tensor.rank] = size;
      tensor.strides[tensor.rank++] = step;
    };
    for (const auto& [size, at] : product_.axes[Product::kBatch]) {
      add(size, access.strides[at[matrix_]]);
    }
    for (const Product::Role role : {rows_, columns_}) {
      add(product_.size(role), stride(role, access.strides).value_or(0));
    }
    return result;
  }

 private:
  std::optional<int64_t> stride(Product::Role role, const Strides& strides) const {
    const Axes& axes = product_.axes[role];
    for (size_t i = 1; i < axes.size(); ++i) {
      if (strides[axes[i - 1].at[matrix_]] != strides[axes[i].at[matrix_]] * axes[i].size) {
        return std::nullopt;
      }
    }
    return axes.empty() ? 1 : strides[axes.back().at[matrix_]];
  }

  const Product& product_;
  Product::Matrix matrix_;
  Product::Role rows_;
  Product::Role columns_;
};

bool is_in_place(const Terms& terms, const Product& product, Product::Matrix matrix) {
  const TermId id = product.factors[matrix];
  return terms[id].kind == Term::kLoad &&
         MatrixView(product, matrix).suits(terms.access(id).strides);
}

Access staged(Scheduler& scheduler, const MatrixView& view, TermId id, tenon_dtype dtype) {
  const Terms& terms = scheduler.terms();
  const Shape shape = view.shape(terms[id].axes);
  const Access to = scheduler.scratch(dtype, shape, view.dense(shape, terms.leading_strides(id)));
  scheduler.write({{to, id}}, shape);
  return to;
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

bool is_better_reduced(const Terms& terms, const Product& product) {
  return product.axes[Product::kN].empty() && !is_in_place(terms, product, Product::kA);
}

TermId multiply(Scheduler& scheduler, const Product& product, const ProductResult& result) {
  Terms& terms = scheduler.terms();
  const MatrixView out(product, Product::kOut);
  const Shape shape = out.shape(axes_of(result.shape));
  const bool at_home = result.home && shape == result.shape && out.suits(result.home->strides);
  const Access to =
      at_home ? *result.home : scheduler.scratch(result.dtype, shape, out.dense(shape, {}));

  Stage stage{Stage::kMatmul, {out.operand(to)}, "matmul"};
  for (const Product::Matrix matrix : {Product::kA, Product::kB}) {
    const MatrixView view(product, matrix);
    const TermId id = product.factors[matrix];
    stage.operands.push_back(view.operand(is_in_place(terms, product, matrix)
                                              ? terms.access(id)
                                              : staged(scheduler, view, id, product.dtype)));
  }
  if (const TermId bias = result.bias; bias == kNoTerm) {
    stage.attributes.push_back(arg::none());
  } else {
    const TermId load = terms[bias].kind == Term::kLoad ? bias : scheduler.store(bias, shape);
    stage.operands.push_back(out.operand(out.merges(terms.access(load).strides)
                                             ? terms.access(load)
                                             : staged(scheduler, out, load, product.dtype)));
  }
  stage.attributes.push_back(arg::dtype(result.dtype));
  scheduler.add(std::move(stage));
  return terms.load(to);
}

const char* layout_name(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  if (columns > 1 && column_stride == 1) return "row-major";
  if (rows > 1 && row_stride == 1) return "column-major";
  return rows * columns == 1 ? "row-major" : "strided";
}

}  // namespace tenon::ops::fusion
