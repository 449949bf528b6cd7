// The arguments of a call: checking that they are well formed, and keeping a copy of them.
#pragma once

#include <tenon/tenon.h>

#include <array>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "core/src/memory/footprint.hpp"
#include "core/src/registry/arg_kinds.hpp"
#include "core/src/registry/registry.hpp"

namespace tenon::core {

using Args = std::span<const tenon_arg>;

// The caller's arguments, with TENON_ARG_NONE for those left off the end.
class PaddedArgs {
 public:
  PaddedArgs(const Op& op, const tenon_arg* args, uint32_t count) : args_(args, count) {
    if (count != op.schema().param_count || args == nullptr) [[unlikely]]
      pad(op);
  }
  PaddedArgs(const PaddedArgs&) = delete;

  Args get() const { return args_; }

 private:
  [[gnu::noinline]] void pad(const Op& op);

  Args args_;
  std::array<tenon_arg, TENON_MAX_ARGS> padded_;  // Left unset until it is needed.
};

// Padded arguments, with the schema's default for each that is left out and has one.
class DefaultedArgs {
 public:
  DefaultedArgs(const Op& op, Args padded);
  DefaultedArgs(const DefaultedArgs&) = delete;

  Args get() const { return {args_.data(), count_}; }

 private:
  size_t count_;
  std::array<tenon_arg, TENON_MAX_ARGS> args_;
};

// Where a tensor is among the arguments.
struct TensorPlace {
  uint32_t arg = 0;
  uint32_t item = 0;  // Within a list.

  const tenon_tensor& in(Args args) const { return args[arg].as.tensor[item]; }
};

// A tensor on the call's device that has elements.
struct Operand : TensorPlace {
  uint32_t flags = 0;  // Its parameter's.
  Extent extent;
  bool misaligned = false;

  bool reads() const { return (flags & TENON_PARAM_IN) != 0; }
  bool writes() const { return (flags & TENON_PARAM_OUT) != 0; }
  uintptr_t first_byte(Args args) const { return number_of(in(args).address) + extent.begin; }
};

enum class Purpose {
  kCall,
  kDerived,  // The core made these arguments from ones that the schema has accepted.
  kInfer,    // Outputs may be missing, and addresses null.
  kExplain,  // Addresses may be null.
};

// Refuses all that no schema could accept: a wrong kind or device, or an impossible shape.
std::vector<Operand> check_arguments(const Op& op, const Device& device, Args args,
                                     Purpose purpose);

// "`b`", or "`inputs[2]`" within a list.
std::string argument_name(const Op& op, uint32_t arg, uint32_t item);

// Throws "OPERATOR: `b`: expected ..., given ...".
[[noreturn]] void refuse_argument(const Op& op, uint32_t arg, uint32_t item,
                                  const std::string& expected, const std::string& given);

// A deep copy of checked arguments, whose tensors can be edited.
class OwnedArgs {
 public:
  explicit OwnedArgs(Args args);
  OwnedArgs(const OwnedArgs&) = delete;

  Args get() const { return args_; }
  tenon_tensor& tensor(const Operand& operand) {
    return const_cast<tenon_tensor&>(operand.in(args_));
  }

  // Copies the value of each tensor that is not on `device`.
  void freeze_host_scalars(const Device& device);
  // Makes the tensors of `from` those of `to`. Host scalars stay host scalars.
  void move_to(const Device& from, const Device& to);

 private:
  std::vector<tenon_arg> args_;
  std::vector<tenon_tensor> tensors_;
  std::deque<std::vector<int64_t>> storage_;
};

}  // namespace tenon::core
