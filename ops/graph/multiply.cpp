// Lays a Product out as one call of `matmul`.
#include <tenon/cpp/op.hpp>

#include "ops/graph/product.hpp"

namespace tenon::ops::fusion {
namespace {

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
      const Product::Axes& axes = product_.axes[role];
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
    const Product::Axes& axes = product_.axes[role];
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

// Whether it is the same at every element, as the result of `full` is.
bool is_uniform(const Terms& terms, TermId id) { return terms.leading_strides(id) == Strides{}; }

Access staged(Scheduler& scheduler, const MatrixView& view, TermId id, tenon_dtype dtype) {
  const Terms& terms = scheduler.terms();
  const Shape shape = view.shape(terms[id].axes);
  const Access to = scheduler.scratch(dtype, shape, view.dense(shape, terms.leading_strides(id)));
  scheduler.write({{to, id}}, shape);
  return to;
}

// Where `matmul` reads a factor.
Access placed(Scheduler& scheduler, const Product& product, Product::Matrix matrix) {
  const Terms& terms = scheduler.terms();
  const TermId id = product.factors[matrix];
  if (is_in_place(terms, product, matrix)) return terms.access(id);
  // A matrix that multiplies a vector may have any strides, so one element can stand for all.
  if (matrix == Product::kA && product.axes[Product::kN].empty() && is_uniform(terms, id)) {
    return terms.access(scheduler.store(id, unit_shape()));
  }
  return staged(scheduler, MatrixView(product, matrix), id, product.dtype);
}

}  // namespace

bool is_better_reduced(const Terms& terms, const Product& product) {
  return product.axes[Product::kN].empty() && !is_in_place(terms, product, Product::kA) &&
         !is_uniform(terms, product.factors[Product::kA]);
}

TermId multiply(Scheduler& scheduler, const Product& product, const ProductResult& result) {
  Terms& terms = scheduler.terms();
  const MatrixView out(product, Product::kOut);
  const Shape shape = out.shape(axes_of(result.shape));
  const bool at_home = result.home && shape == result.shape && out.suits(result.home->strides);
  const Access to =
      at_home ? *result.home : scheduler.scratch(result.dtype, shape, out.dense(shape, {}));

  Stage stage{Stage::kMatmul, {out.operand(to)}, "matmul", {kOperand, kOperand, kOperand}};
  for (const Product::Matrix matrix : {Product::kA, Product::kB}) {
    const Access from = placed(scheduler, product, matrix);
    stage.operands.push_back(MatrixView(product, matrix).operand(from));
  }
  const TermId bias = result.bias;
  if (bias != kNoTerm) {
    const TermId load = terms[bias].kind == Term::kLoad ? bias : scheduler.store(bias, shape);
    stage.operands.push_back(out.operand(out.merges(terms.access(load).strides)
                                             ? terms.access(load)
                                             : staged(scheduler, out, load, product.dtype)));
  }
  stage.arguments.emplace_back(bias != kNoTerm ? kOperand : arg::none());
  stage.arguments.emplace_back(arg::dtype(result.dtype));
  scheduler.add(std::move(stage));
  return terms.load(to);
}

const char* layout_name(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  if (columns > 1 && column_stride == 1) return "row-major";
  if (rows > 1 && row_stride == 1) return "column-major";
  return rows * columns == 1 ? "row-major" : "strided";
}

}  // namespace tenon::ops::fusion
