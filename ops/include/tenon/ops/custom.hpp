// Operators of your own. tenon/ops/custom.h has the rules.
//
//   const ops::CustomOp scale("acme::scale(out y: f32[n...], x: f32[n...], factor: f32)");
//   scale.implement({.source = kScale});
//   const Tensor y = scale(stream, x, 0.5);
#pragma once

#include <tenon/ops/custom.h>

#include <string_view>
#include <tenon/ops/call.hpp>
#include <vector>

namespace tenon::ops::inline TENON_CPP_NAMESPACE {

// As tenon_custom_implementation. It borrows its text.
struct Implementation {
  std::string_view source;
  tenon_program_format format = TENON_PROGRAM_PORTABLE;
  std::vector<const char*> options;
  const char* function = nullptr;
  const char* language = nullptr;
  const char* device_type = nullptr;
  const char* architecture = nullptr;
  const char* where = nullptr;
  const char* grid = nullptr;
  Extent block = {0, 0, 0};
  uint32_t shared_bytes = 0;
  uint32_t launch_flags = 0;
  bool deterministic = true;  // False if the same inputs may give other bits.
};

// A plain handle, as an operator lives as long as the process. So define each one once.
class CustomOp {
 public:
  explicit CustomOp(const char* signature,
                    tenon_autocast_policy autocast = TENON_AUTOCAST_UNTOUCHED,
                    const char* fault = nullptr)
      : CustomOp(describe(signature, autocast, fault)) {}
  explicit CustomOp(const tenon_custom_definition& definition)
      : op_(tenon::detail::fetch<tenon_op*>(tenon_custom_define, &definition)) {}

  Op op() const { return op_; }

  void implement(const Implementation& given) const {
    const tenon_program_source source =
        Program::describe(given.source, given.format, given.options);
    auto implementation = tenon::detail::sized<tenon_custom_implementation>();
    if (!given.deterministic) implementation.flags = TENON_KERNEL_NONDETERMINISTIC;
    implementation.source = &source;
    implementation.function = given.function;
    implementation.language = given.language;
    implementation.device_type = given.device_type;
    implementation.architecture = given.architecture;
    implementation.where = given.where;
    implementation.grid = given.grid;
    std::ranges::copy(given.block.sizes, implementation.block);
    implementation.shared_bytes = given.shared_bytes;
    implementation.launch_flags = given.launch_flags;
    check(tenon_custom_implement(op_.get(), &implementation));
  }

  // Queues a call with all its tensors and numbers, under this thread's autocast state.
  template <class... Operands>
  void call(const Stream& stream, const Operands&... operands) const {
    ops::call(op_, stream, {tenon_arg(Operand(operands))...});
  }

  // The same if the first parameter is the one output, which is allocated and returned.
  template <class... Operands>
  Tensor operator()(const Stream& stream, const Operands&... inputs) const {
    return call_new(op_, stream, {tenon_arg(Operand(inputs))...});
  }

 private:
  static tenon_custom_definition describe(const char* signature, tenon_autocast_policy autocast,
                                          const char* fault) {
    auto definition = tenon::detail::sized<tenon_custom_definition>();
    definition.signature = signature;
    definition.autocast = autocast;
    definition.fault = fault;
    return definition;
  }

  Op op_;
};

}  // namespace tenon::ops::inline TENON_CPP_NAMESPACE
