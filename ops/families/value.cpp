// The casts, views and reductions of a Value.
#include <tenon/cpp/views.hpp>

#include "ops/families/composer.hpp"

namespace tenon::ops::decompositions {

Value apply(const std::string& name, std::vector<Value> inputs) {
  const auto tensor =
      std::ranges::find_if(inputs, [](const Value& input) { return input.composer_ != nullptr; });
  if (tensor == inputs.end()) throw Error(TENON_FAILED, name + " is given no tensor");
  Composer& composer = *tensor->composer_;
  inputs.emplace(inputs.begin());
  return composer.call(name, std::move(inputs))[0];
}

int64_t Value::size(int64_t axis) const {
  return shape()[tenon::detail::checked_index("size: `axis`", axis, std::ssize(shape()))];
}

Value Value::copied(tenon_dtype dtype) const {
  return composer_->call("copy", {composer_->empty(dtype, shape()), *this})[0];
}

Value Value::on_device() const { return view().is_host_scalar() ? copied(dtype()) : *this; }

Value Value::to(tenon_dtype dtype) const {
  if (dtype == this->dtype()) return *this;
  // The host casts a scalar of the caller's once, as it passes it on.
  if (view().is_host_scalar() && view().storage == View::kArgument && !view().cast) {
    View cast = view();
    cast.tensor.dtype = dtype;
    cast.cast = true;
    return {composer_, cast};
  }
  return copied(dtype);
}

template <class... Parameters>
Value Value::viewed(void (*change)(tenon_tensor&, Parameters...), Parameters... parameters) const {
  View changed = on_device().view();
  change(changed.tensor, parameters...);
  return {composer_, changed};
}

Value Value::reshape(Ints shape) const {
  const Value view = try_reshape(shape);
  return view ? view : copied(dtype()).viewed(tenon::detail::reshape, shape);
}

Value Value::try_reshape(Ints shape) const {
  try {
    return viewed(tenon::detail::reshape, shape);
  } catch (const Error&) {
    return {};
  }
}

Value Value::expand(Ints shape) const { return viewed(tenon::detail::expand, shape); }
Value Value::transpose(int64_t a, int64_t b) const {
  return viewed(tenon::detail::transpose, a, b);
}
Value Value::unsqueeze(int64_t axis) const { return viewed(tenon::detail::unsqueeze, axis); }
Value Value::slice(int64_t axis, int64_t start, int64_t stop, int64_t step) const {
  return viewed(tenon::detail::slice, axis, start, stop, step);
}
Value Value::flip(int64_t axis) const { return viewed(tenon::detail::flip, axis); }

Value Value::strided(Ints shape, Ints strides) const {
  View changed = on_device().view();
  tenon::detail::set_shape("strided: `shape`", changed.tensor, shape);
  std::ranges::copy(strides, changed.tensor.strides);
  return {composer_, changed};
}

Value Value::sum(const Value& axes) const { return op("sum", *this, axes, true); }
Value Value::max(const Value& axes) const { return op("max", *this, axes, true); }
Value Value::min(const Value& axes) const { return op("min", *this, axes, true); }

}  // namespace tenon::ops::decompositions
