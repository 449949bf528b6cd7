// Gathers and scatters along an axis. The next wait for the stream reports an index out of range.
#include "call.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

// PyTorch lets a tensor be larger than its indices. This is the part that they reach, which is all
// of the axis `whole`.
tenon_tensor reached_by(const Tensor& index, const tenon_tensor& tensor, int64_t whole = -1) {
  const tenon_tensor indices = with_axis(input(index));
  tenon_tensor part = with_axis(tensor);
  require(part.rank == indices.rank);
  for (uint32_t axis = 0; axis < part.rank; ++axis) {
    if (axis == whole) continue;
    require(indices.shape[axis] <= part.shape[axis]);
    part.shape[axis] = indices.shape[axis];
  }
  return part;
}

Tensor gather_along(Call& call) {
  const Tensor& self = call.tensor(0);
  const int64_t axis = c10::maybe_wrap_dim(call[1].toInt(), self.dim());
  const Tensor& index = call.tensor(2);
  Tensor out = call.result(index.sizes(), self.scalar_type());
  if (index.numel() == 0) return out;
  run(op<"gather">(), {with_axis(output(out)), reached_by(index, input(self), axis),
                       with_axis(input(index)), axis});
  return out;
}

// A copy of `self`, or in place that itself. The arguments begin with (self, dim, index, source).
Tensor scatter_target(Call& call) {
  const Tensor& self = call.tensor(0);
  Tensor out = call.result(self.sizes(), self.scalar_type());
  for (const IValue& arg : call.inputs().subspan(2, 2)) {
    require(out.is_same(self) || !arg.isTensor() || !out.is_alias_of(arg.toTensor()));
  }
  return out.is_same(self) ? out : out.copy_(self);
}

Tensor scatter_with(Call& call, std::string_view reduce) {
  const Tensor& self = call.tensor(0);
  const int64_t axis = c10::maybe_wrap_dim(call[1].toInt(), self.dim());
  const Tensor& index = call.tensor(2);
  const Tensor source =
      call[3].isTensor()
          ? call.tensor(3)
          : new_tensor({}, self.scalar_type()).fill_(call[3].toScalar()).expand(index.sizes());
  require(source.scalar_type() == self.scalar_type());
  Tensor out = scatter_target(call);
  if (index.numel() == 0) return out;
  run(op<"scatter">(), {reached_by(index, output(out), axis), reached_by(index, input(source)),
                        with_axis(input(index)), axis, reduce});
  return out;
}

template <Name kReduce>
Tensor scatter_along(Call& call) {
  return scatter_with(call, kReduce.text);
}

Tensor scatter_by_name(Call& call) {
  const std::string_view how = call[4].toStringView();
  require(how == "add" || how == "multiply");
  return scatter_with(call, how == "add" ? "add" : "mul");
}

// A composition brings the other calls to these.
Tensor scatter_reduce(Call& call) {
  const std::string_view how = call[4].toStringView();
  require(call[5].toBool());
  if (how == "sum") return scatter_with(call, "add");
  if (how == "prod") return scatter_with(call, "mul");
  if (how == "amax") return scatter_with(call, "maximum");
  require(how == "amin");
  return scatter_with(call, "minimum");
}

void add_slices(const Tensor& table, int64_t axis, const Tensor& index, const Tensor& slices) {
  c10::DimVector sizes(std::max<int64_t>(table.dim(), 1), 1);
  sizes[axis] = index.numel();
  run(op<"scatter">(),
      {with_axis(output(table)), with_axis(input(slices)), index.reshape(sizes), axis, "add"});
}

Tensor index_add(Call& call) {
  const Tensor& self = call.tensor(0);
  const int64_t axis = c10::maybe_wrap_dim(call[1].toInt(), self.dim());
  const Tensor& source = call.tensor(3);
  const c10::Scalar alpha = call[4].toScalar();
  require(call.tensor(2).dim() <= 1 && source.dim() == self.dim() &&
          source.scalar_type() == self.scalar_type() && !alpha.isComplex());
  const c10::Scalar scale =
      self.is_floating_point() ? alpha : host_scalar(alpha, self.scalar_type()).item();
  Tensor out = scatter_target(call);
  add_slices(out, axis, call.tensor(2), scale.toDouble() == 1 ? source : source.mul(scale));
  return out;
}

Tensor embedding_gradient(Call& call) {
  enum { kGradient, kIndices, kRows, kPadding, kByFrequency };
  const Tensor& gradient = call.tensor(kGradient);
  const Tensor& indices = call.tensor(kIndices);
  const int64_t rows = call[kRows].toInt(), padding = call[kPadding].toInt();
  require(gradient.dim() > 0 && !call[kByFrequency].toBool());
  const int64_t width = gradient.size(-1);
  Tensor table = new_tensor({rows, width}, gradient.scalar_type()).zero_();
  add_slices(table, 0, indices, gradient.reshape({indices.numel(), width}));
  if (padding >= 0 && padding < rows) table.select(0, padding).zero_();
  return table;
}

constexpr Mapping kIndexing[] = {
    {"gather", gather_along},
    {"scatter.src", scatter_along<"last">},
    {"scatter.value", scatter_along<"last">},
    {"scatter.reduce", scatter_by_name},
    {"scatter.value_reduce", scatter_by_name},
    {"scatter_add", scatter_along<"add">},
    {"scatter_reduce.two", scatter_reduce},
    {"index_add", index_add},
    {"embedding_dense_backward", embedding_gradient},
};

const Table indexing_table(kIndexing);

}  // namespace
}  // namespace tenon::bridge
