// tenon.Operator: any operator of the registry as a Python function, made from its schema.
#pragma once

#include <span>

#include "operands.hpp"

namespace tenon::python {

// A schema's parameter, as Python sees it.
struct Parameter {
  std::string name;
  tenon_arg_kind kind;
  uint32_t flags;
  bool is_result;       // It is given by keyword or allocated, and is returned.
  nb::object fallback;  // For an argument that is left out. Null if there is none.

  bool has(uint32_t flag) const { return (flags & flag) != 0; }
};

// The base of tenon.fusion.Value. A call on one adds to its fusion, and runs nothing.
struct Symbolic {};

class PyOperator {
 public:
  // One for each parameter. Null or None: left out.
  using Values = std::span<const nb::handle>;

  explicit PyOperator(Op op);

  // The tenon.Operator of `op`, which like it lasts as long as the process.
  static nb::handle of(Op op);

  Op op() const { return op_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  // Whether its inputs are all broadcast against each other and promoted, as those of `add` are.
  bool is_pointwise() const { return pointwise_; }
  bool may_fault() const { return may_fault_; }
  bool compares() const { return compares_; }
  // Whether it casts numbers to the dtype of `out`, as `fill` does.
  bool stores_numbers() const { return stores_numbers_; }

  // With the inputs in order, and the first result if that is not to be allocated.
  nb::object call(std::initializer_list<nb::handle> inputs, nb::handle out) const;

  // As Python calls it.
  nb::object call(const nb::args& args, const nb::kwargs& kwargs) const;
  bool accepts(const nb::args& args, const nb::kwargs& kwargs) const;
  std::string explain(const nb::args& args, const nb::kwargs& kwargs) const;

  [[noreturn]] void refuse_call(const std::string& why) const;

 private:
  std::vector<nb::handle> match(const nb::args& args, const nb::kwargs& kwargs) const;

  Op op_;
  std::vector<Parameter> parameters_;
  std::vector<uint32_t> inputs_;  // Indices of parameters.
  std::vector<uint32_t> results_;
  bool pointwise_ = true;
  bool may_fault_;
  bool compares_;
  bool stores_numbers_;
};

using OperatorObject = Hinted<"tenon._core.Operator">;

// A standard operator for C++ to call. It is looked up when first called.
class StandardOperator {
 public:
  explicit constexpr StandardOperator(const char* name) : name_(name) {}

  const PyOperator& get() const {
    if (found_ == nullptr) found_ = nb::inst_ptr<PyOperator>(PyOperator::of(ops::find(name_)));
    return *found_;
  }
  nb::object operator()(std::initializer_list<nb::handle> inputs, nb::handle out = {}) const {
    return get().call(inputs, out);
  }

 private:
  const char* name_;
  mutable const PyOperator* found_ = nullptr;
};

void bind_operators(nb::module_& module);

}  // namespace tenon::python
