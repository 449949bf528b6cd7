// Fusions in C++. tenon/fusion.h says what each part means.
//
//   namespace fusion = tenon::fusion;
//   fusion::Fusion f;
//   const fusion::Value x = f.input(TENON_F32, 2);
//   const fusion::Value e = exp(x - max(x, {-1}, true));
//   f.output(e / sum(e, {-1}, true));
//   tenon::Tensor softmax = f.run(stream, {scores})[0];
#pragma once

#include <tenon/fusion.h>

#include <ostream>
#include <tenon/ops/numbers.hpp>
#include <tenon/tenon.hpp>

namespace tenon::fusion::inline TENON_CPP_NAMESPACE {

inline constexpr tenon_fusion_size kAny = TENON_FUSION_ANY;

// A tensor in a Fusion, which must outlive it. Value() is an optional operand that is left out.
class Value {
 public:
  Value() = default;
  Value(tenon_fusion* fusion, tenon_fusion_value id) : fusion_(fusion), id_(id) {}

  // Calls a C function that defines a value.
  template <class Function, class... Args>
  static Value define(Function function, tenon_fusion* fusion, Args... args) {
    return {fusion, tenon::detail::fetch<tenon_fusion_value>(function, fusion, args...)};
  }

  tenon_fusion* fusion() const { return fusion_; }
  tenon_fusion_value get() const { return id_; }
  // The same, as an operand in `user`.
  tenon_fusion_value in(const tenon_fusion* user) const {
    if (fusion_ != nullptr && fusion_ != user) {
      tenon::detail::refuse("an operand", "a value of this fusion", "one of another");
    }
    return id_;
  }

  tenon_dtype dtype() const { return describe().first; }
  uint32_t rank() const { return describe().second; }
  // A symbol, for the shapes of other values.
  tenon_fusion_size size(int64_t axis) const {
    return tenon::detail::fetch<tenon_fusion_size>(tenon_fusion_size_of, fusion_, id_, axis);
  }

  Value cast(tenon_dtype dtype) const { return define(tenon_fusion_cast, fusion_, id_, dtype); }
  Value unsqueeze(Ints axes) const { return view(tenon_fusion_unsqueeze, axes); }
  Value unsqueeze(int64_t axis) const { return unsqueeze(Ints({axis})); }
  Value permute(Ints axes) const { return view(tenon_fusion_transpose, axes); }
  Value transpose(int64_t a = -2, int64_t b = -1) const {
    std::vector<int64_t> axes(rank());
    for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis] = static_cast<int64_t>(axis);
    const int64_t first = tenon::detail::checked_index("transpose: `a`", a, rank());
    const int64_t second = tenon::detail::checked_index("transpose: `b`", b, rank());
    std::iter_swap(axes.begin() + first, axes.begin() + second);
    return permute(axes);
  }
  // Its axes become `axes`, or else the last ones.
  Value broadcast(Ints shape, Ints axes = {}) const {
    return define(tenon_fusion_broadcast, fusion_, id_, shape.data(), count(shape),
                  axes.empty() ? nullptr : axes.data(), count(axes));
  }

  static uint32_t count(Ints list) { return arg::detail::count(list.size()); }

 private:
  template <class Function>
  Value view(Function function, Ints axes) const {
    return define(function, fusion_, id_, axes.data(), count(axes));
  }
  std::pair<tenon_dtype, uint32_t> describe() const {
    std::pair<tenon_dtype, uint32_t> result;
    check(tenon_fusion_describe(fusion_, id_, &result.first, &result.second));
    return result;
  }

  tenon_fusion* fusion_ = nullptr;
  tenon_fusion_value id_ = TENON_FUSION_NONE;
};

// A Value, or a C++ number, which becomes a constant with the dtype of its type.
class Operand {
 public:
  Operand() = default;
  Operand(Value value) : value_(value) {}
  template <Number T>
  Operand(T number) : dtype_(kDtypeOf<tenon::detail::Stored<T>>) {
    const auto stored = tenon::detail::stored_number(number);
    std::memcpy(&element_, &stored, sizeof(stored));
  }

  tenon_fusion* fusion() const { return value_.fusion(); }
  tenon_fusion_value in(tenon_fusion* user) const {
    if (dtype_ == TENON_NO_DTYPE) return value_.in(user);
    return Value::define(tenon_fusion_constant, user, dtype_, &element_).get();
  }

 private:
  Value value_;
  tenon_dtype dtype_ = TENON_NO_DTYPE;
  uint64_t element_ = 0;
};

// ---- Pointwise: exp(x), maximum(a, b), a + b and so on. At least one operand is a Value. ----

inline Value pointwise(const char* op, std::initializer_list<Operand> operands) {
  tenon_fusion* fusion = nullptr;
  for (const Operand& operand : operands) fusion = fusion != nullptr ? fusion : operand.fusion();
  std::vector<tenon_fusion_value> ids;
  for (const Operand& operand : operands) ids.push_back(operand.in(fusion));
  return Value::define(tenon_fusion_pointwise, fusion, op, ids.data(),
                       arg::detail::count(ids.size()));
}

#define TENON_FUSE_UNARY(name, rule) \
  inline Value name(Value x) { return pointwise(#name, {x}); }
#define TENON_FUSE_BINARY(name, rule) \
  inline Value name(Operand a, Operand b) { return pointwise(#name, {a, b}); }
TENON_UNARY_OPERATORS(TENON_FUSE_UNARY)
TENON_BINARY_OPERATORS(TENON_FUSE_BINARY)
#undef TENON_FUSE_UNARY
#undef TENON_FUSE_BINARY

inline Value where(Value condition, Operand a, Operand b) {
  return pointwise("where", {condition, a, b});
}
// Either bound may be {}.
inline Value clamp(Value x, Operand low, Operand high = {}) {
  return pointwise("clamp", {x, low, high});
}

inline Value operator-(Value x) { return neg(x); }
inline Value operator+(Operand a, Operand b) { return add(a, b); }
inline Value operator-(Operand a, Operand b) { return sub(a, b); }
inline Value operator*(Operand a, Operand b) { return mul(a, b); }
inline Value operator/(Operand a, Operand b) { return div(a, b); }

// ---- Reductions and products. ----

inline Value reduce(const char* op, Value in, Ints axes, bool keep_dims = false,
                    tenon_dtype dtype = TENON_NO_DTYPE) {
  return Value::define(tenon_fusion_reduce, in.fusion(), op, in.get(), axes.data(),
                       Value::count(axes), keep_dims ? 1U : 0U, dtype);
}
inline Value sum(Value in, Ints axes, bool keep_dims = false, tenon_dtype dtype = TENON_NO_DTYPE) {
  return reduce("sum", in, axes, keep_dims, dtype);
}
inline Value mean(Value in, Ints axes, bool keep_dims = false, tenon_dtype dtype = TENON_NO_DTYPE) {
  return reduce("mean", in, axes, keep_dims, dtype);
}
inline Value max(Value in, Ints axes, bool keep_dims = false) {
  return reduce("max", in, axes, keep_dims);
}
inline Value min(Value in, Ints axes, bool keep_dims = false) {
  return reduce("min", in, axes, keep_dims);
}
inline Value argmax(Value in, int64_t axis, bool keep_dims = false) {
  return reduce("argmax", in, Ints({axis}), keep_dims);
}

inline Value matmul(Value a, Value b, Value bias = {}, tenon_dtype dtype = TENON_NO_DTYPE) {
  tenon_fusion* fusion = a.fusion();
  return Value::define(tenon_fusion_matmul, fusion, a.get(), b.in(fusion), bias.in(fusion), dtype);
}

// ---- Fusions and their plans. ----

class Plan {
 public:
  explicit Plan(const tenon_fusion_plan* owned) : plan_(owned) {}

  size_t size() const { return plan_->segment_count; }
  const tenon_fusion_segment& operator[](size_t index) const { return *plan_->segments[index]; }
  const tenon_fusion_plan* operator->() const { return plan_.get(); }

  friend std::ostream& operator<<(std::ostream& out, const Plan& plan) { return out << plan->text; }

 private:
  tenon::detail::Owned<const tenon_fusion_plan, tenon_fusion_plan_release> plan_;
};

// A list of tensors: {x, y, Tensor::scalar(0.5)}, or a vector. It keeps them alive. Plain views are
// only borrowed.
class Tensors : public std::vector<tenon_tensor> {
 public:
  Tensors() = default;
  Tensors(std::initializer_list<Tensor> tensors) : Tensors(std::vector<Tensor>(tensors)) {}
  Tensors(std::vector<Tensor> tensors) : owners_(std::move(tensors)) {
    reserve(owners_.size());
    for (const Tensor& tensor : owners_) push_back(tensor.get());
  }
  Tensors(std::vector<tenon_tensor> views) : std::vector<tenon_tensor>(std::move(views)) {}

 private:
  std::vector<Tensor> owners_;
};

// What only some fusions need: {.sizes = {m, n}, .state = state}.
struct Extras {
  std::vector<int64_t> sizes{};
  Tensor state{};
};

class Fusion {
 public:
  Fusion() : fusion_(tenon::detail::fetch<tenon_fusion*>(tenon_fusion_create, 0U)) {}

  tenon_fusion* get() const { return fusion_.get(); }

  // With any sizes, or with those that are not kAny.
  Value input(tenon_dtype dtype, uint32_t rank) {
    return input_of(dtype, std::vector(std::min(rank, TENON_MAX_RANK + 1U), kAny));
  }
  Value input_of(tenon_dtype dtype, Ints shape) {
    return Value::define(tenon_fusion_input, get(), dtype, shape.data(), Value::count(shape));
  }
  // An input of rank 0 that is promoted as a number, not as a tensor.
  Value scalar(tenon_dtype dtype) { return Value::define(tenon_fusion_scalar, get(), dtype); }
  tenon_fusion_size size_input() {
    return tenon::detail::fetch<tenon_fusion_size>(tenon_fusion_size_input, get());
  }
  template <Number T>
  Value constant(T number) {
    return {get(), Operand(number).in(get())};
  }

  Value full(Ints shape, tenon_dtype dtype, Operand scalar) {
    return Value::define(tenon_fusion_full, get(), scalar.in(get()), dtype, shape.data(),
                         Value::count(shape));
  }
  Value uniform(Ints shape, tenon_dtype dtype, double low = 0, double high = 1) {
    return random("uniform", shape, dtype, low, high);
  }
  Value normal(Ints shape, tenon_dtype dtype, double mean = 0, double stddev = 1) {
    return random("normal", shape, dtype, mean, stddev);
  }

  void output(Value value) {
    check(tenon_fusion_output(get(), value.in(get())));
    ++outputs_;
  }

  // The dtype, shape and dense strides of each output.
  std::vector<tenon_tensor> infer(Device device, const Tensors& inputs,
                                  const Extras& extras = {}) const {
    std::vector<tenon_tensor> outputs(outputs_);
    const tenon_fusion_args args = args_of(outputs, inputs, extras);
    check(tenon_fusion_infer(get(), device.get(), &args, outputs.data()));
    return outputs;
  }

  // Queues a run into `outputs`, which may be any views.
  void run_out(const Stream& stream, const Tensors& outputs, const Tensors& inputs,
               const Extras& extras = {}) const {
    const tenon_fusion_args args = args_of(outputs, inputs, extras);
    check(tenon_fusion_run(get(), stream.get(), &args));
  }

  // The same into new dense tensors.
  std::vector<Tensor> run(const Stream& stream, const Tensors& inputs,
                          const Extras& extras = {}) const {
    std::vector<Tensor> outputs;
    for (const tenon_tensor& output : infer(stream.device(), inputs, extras)) {
      outputs.push_back(Tensor::empty(stream, shape_of(output), output.dtype));
    }
    run_out(stream, outputs, inputs, extras);
    return outputs;
  }

  // For dense outputs, unless they are given.
  Plan plan(Device device, const Tensors& inputs, const Extras& extras = {},
            const Tensors& outputs = {}) const {
    const tenon_fusion_args args = args_of(outputs, inputs, extras);
    return Plan(tenon::detail::fetch<const tenon_fusion_plan*>(tenon_fusion_plan_create, get(),
                                                               device.get(), &args));
  }

 private:
  Value random(const char* op, Ints shape, tenon_dtype dtype, double first, double second) {
    return Value::define(tenon_fusion_random, get(), op, first, second, dtype, shape.data(),
                         Value::count(shape));
  }

  static tenon_fusion_args args_of(const std::vector<tenon_tensor>& outputs, const Tensors& inputs,
                                   const Extras& extras) {
    auto args = tenon::detail::sized<tenon_fusion_args>();
    args.input_count = arg::detail::count(inputs.size());
    args.output_count = arg::detail::count(outputs.size());
    args.size_count = arg::detail::count(extras.sizes.size());
    args.inputs = inputs.data();
    args.outputs = outputs.empty() ? nullptr : outputs.data();
    args.sizes = extras.sizes.data();
    args.state = extras.state ? &extras.state.get() : nullptr;
    return args;
  }

  tenon::detail::Owned<tenon_fusion, tenon_fusion_release> fusion_;
  size_t outputs_ = 0;
};

}  // namespace tenon::fusion::inline TENON_CPP_NAMESPACE
