// Operators in the registry, and their boxed arguments.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <tenon/cpp/check.hpp>
#include <tenon/cpp/stream.hpp>
#include <tenon/cpp/tensor.hpp>
#include <vector>

namespace tenon::inline TENON_CPP_NAMESPACE {

// One maker for each kind of argument. What an argument points to is borrowed.
namespace arg {

namespace detail {
// A count too large for its field stays too large, for the core to refuse.
inline uint32_t count(size_t size) {
  return static_cast<uint32_t>(std::min<size_t>(size, UINT32_MAX));
}
}  // namespace detail

inline tenon_arg none() { return {}; }
inline tenon_arg tensor(const tenon_tensor& value) {
  return {TENON_ARG_TENSOR, 0, {.tensor = &value}};
}
// Tensor() is left out.
inline tenon_arg tensor(const Tensor& value) { return value ? tensor(value.get()) : none(); }
inline tenon_arg tensors(std::span<const tenon_tensor> values) {
  return {TENON_ARG_TENSORS, detail::count(values.size()), {.tensor = values.data()}};
}
inline tenon_arg integer(int64_t value) { return {TENON_ARG_INT, 0, {.integer = value}}; }
inline tenon_arg boolean(bool value) { return integer(value ? 1 : 0); }
inline tenon_arg integers(Ints values) {
  return {TENON_ARG_INTS, detail::count(values.size()), {.integers = values.data()}};
}
inline tenon_arg real(double value) { return {TENON_ARG_FLOAT, 0, {.real = value}}; }
// TENON_NO_DTYPE is left out.
inline tenon_arg dtype(tenon_dtype value) {
  return value == TENON_NO_DTYPE ? none() : tenon_arg{TENON_ARG_DTYPE, 0, {.dtype = value}};
}
inline tenon_arg text(std::string_view value) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  return {TENON_ARG_TEXT, detail::count(value.size()), {.text = value.data()}};
}

}  // namespace arg

// A borrowed list of arguments, for parameters: {arg::tensor(out), arg::real(0.5)}, or a vector.
struct Args : std::span<const tenon_arg> {
  using std::span<const tenon_arg>::span;
  Args(std::initializer_list<tenon_arg> args)
      : std::span<const tenon_arg>(args.begin(), args.size()) {}

  uint32_t count() const { return arg::detail::count(size()); }
};

// A plain handle, as an operator lives as long as the process. Look it up once.
class Op {
 public:
  explicit Op(tenon_op* handle) : handle_(handle) {}
  // Version 0 finds the newest, whose parameters may change with the next release.
  explicit Op(const std::string& name, uint32_t version = 1)
      : handle_(detail::fetch<tenon_op*>(tenon_op_find, name.c_str(), version)) {}

  static Op define(const tenon_schema& schema) {
    return Op(detail::fetch<tenon_op*>(tenon_schema_register, &schema));
  }
  static std::vector<Op> list() { return detail::fetch_list<Op>(tenon_op_list); }

  tenon_op* get() const { return handle_; }
  bool operator==(const Op&) const = default;

  const tenon_schema& schema() const {
    return *detail::fetch<const tenon_schema*>(tenon_op_schema, handle_);
  }
  std::span<const tenon_param> params() const { return {schema().params, schema().param_count}; }

  // Checks a call and queues it. It applies no autocast: ops::call() does.
  void call(const Stream& stream, Args args) const {
    check(tenon_op_call(handle_, stream.get(), args.data(), args.count()));
  }

  // One entry per argument. Those of the outputs that follow from the inputs are described.
  std::vector<tenon_tensor> infer(Device device, Args args) const {
    std::vector<tenon_tensor> outputs(args.size());
    check(tenon_op_infer(handle_, device.get(), args.data(), args.count(), outputs.data()));
    return outputs;
  }

  // Whether `device` itself takes the call. If not, tenon_last_error() has each kernel's reason. A
  // wrong call throws.
  bool accepts(Device device, Args args) const {
    const tenon_status status =
        tenon_op_accepts(handle_, device.get(), args.data(), args.count(), nullptr);
    if (status != TENON_DECLINED) check(status);
    return status == TENON_OK;
  }

  // As JSON: which kernel would run the call, and why no other.
  std::string explain(Device device, Args args) const {
    std::string json;
    check(tenon_op_explain(handle_, device.get(), args.data(), args.count(), append_to_string,
                           &json));
    return json;
  }

  // How often it has run on the host in place of `device`.
  uint64_t fallback_count(Device device) const {
    return detail::fetch<uint64_t>(tenon_fallback_count, device.get(), handle_);
  }

 private:
  tenon_op* handle_;
};

inline void register_kernel(const tenon_kernel& kernel) { check(tenon_kernel_register(&kernel)); }

}  // namespace tenon::inline TENON_CPP_NAMESPACE
