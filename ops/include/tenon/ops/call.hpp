// What the typed calls of tenon/ops.hpp are made of. It serves operators of your own as well.
#pragma once

#include <tenon/ops.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <tenon/ops/numbers.hpp>
#include <tenon/tenon.hpp>

namespace tenon::ops::inline TENON_CPP_NAMESPACE {

// An input of an operator: a tensor, a C++ number, or {} for one that is left out. It borrows, so
// it is only for parameters.
//
// A number is a host scalar with the dtype of its type. It widens no tensor of its own category,
// but integers times 0.5 are f64, and times 0.5F are f32.
class Operand {
 public:
  Operand() : arg_(arg::none()) {}
  Operand(const Tensor& tensor) : arg_(arg::tensor(tensor)) {}
  Operand(const tenon_tensor& tensor) : arg_(arg::tensor(tensor)) {}

  template <Number T>
  Operand(T number) : arg_{TENON_ARG_TENSOR, 0, {.tensor = &scalar_}} {
    const auto stored = tenon::detail::stored_number(number);
    std::memcpy(&value_, &stored, sizeof(stored));
    scalar_.address = &value_;
    scalar_.device = nullptr;
    scalar_.dtype = kDtypeOf<tenon::detail::Stored<T>>;
    scalar_.rank = 0;
  }

  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  operator tenon_arg() const { return arg_; }

 private:
  tenon_arg arg_;
  // Set only for a number, and only as far as a rank-0 tensor is read.
  uint64_t value_;
  tenon_tensor scalar_;
};

// Queues a call, under this thread's autocast state.
inline void call(Op op, const Stream& stream, Args args) {
  check(tenon_op_call_autocast(op.get(), stream.get(), args.data(), args.count()));
}

// The same for an operator whose first argument is its one output, which is allocated and returned.
// `inputs` are the arguments after it.
inline Tensor call_new(Op op, const Stream& stream, Args inputs) {
  if (inputs.size() >= TENON_MAX_ARGS) {
    tenon::detail::refuse("`inputs`", "fewer than " + std::to_string(TENON_MAX_ARGS),
                          std::to_string(inputs.size()));
  }
  std::array<tenon_arg, TENON_MAX_ARGS> args;
  std::array<tenon_tensor, TENON_MAX_ARGS> outputs;
  const uint32_t count = inputs.count() + 1;
  args[0] = arg::none();
  std::copy(inputs.begin(), inputs.end(), args.begin() + 1);
  check(tenon_op_infer_autocast(op.get(), stream.get(), args.data(), count, outputs.data()));
  if (outputs[0].dtype == TENON_NO_DTYPE) {
    tenon::detail::refuse("`op`", "one whose output follows from its inputs", op.schema().name);
  }
  Tensor out = Tensor::empty(stream, shape_of(outputs[0]), outputs[0].dtype);
  args[0] = arg::tensor(out);
  call(op, stream, {args.data(), count});
  return out;
}

// Finds a standard operator, after registering them all if need be.
inline Op find(const std::string& name) {
  check(tenon_ops_register());
  return Op(name, TENON_OPERATORS_VERSION);
}

// A string literal as a template argument.
template <size_t Size>
struct OpName {
  constexpr OpName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size]{};
};

// As find(), but looked up only once: standard<"add">().
template <OpName Name>
Op standard() {
  static const Op op = find(Name.text);
  return op;
}

}  // namespace tenon::ops::inline TENON_CPP_NAMESPACE
