// Fusions in C++. tenon/fusion.h says what each part means.
//
//   namespace fusion = tenon::fusion;
//   fusion::Fusion f;
//   const fusion::Value x = f.input(TENON_F32, 2);
//   const fusion::Value e = exp(x - max(x, {-1}, true));
//   f.output(e / sum(e, {-1}, true));
//   tenon::Tensor softmax = f.run(stream, {scores})[0];
#pragma once

#include <ostream>
#include <tenon/fusion/standard.hpp>

namespace tenon::fusion::inline TENON_CPP_NAMESPACE {

inline Value operator-(Value x) { return neg(x); }
inline Value operator+(Operand a, Operand b) { return add(a, b); }
inline Value operator-(Operand a, Operand b) { return sub(a, b); }
inline Value operator*(Operand a, Operand b) { return mul(a, b); }
inline Value operator/(Operand a, Operand b) { return div(a, b); }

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
