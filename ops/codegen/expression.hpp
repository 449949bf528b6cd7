// Pointwise expressions of any depth, as text for the kernels that evaluate them.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/codegen/plan.hpp"

namespace tenon::ops::portable {

// A loop nest over an expression has the output as operand 0, and then the expression's operands.
class Expression {
 public:
  // A variable of the generated kernel, in the holder of `dtype`. The result of apply() is neither
  // rounded nor wrapped to that dtype until it is cast or stored.
  struct Value {
    std::string name;
    tenon_dtype dtype;
  };

  // Calls of one operator share a few programs. A fused expression has no others to share with, so
  // its dtypes are always built in, and its host scalars are no operands of its loops.
  enum Origin : uint8_t { kOperator, kFused };
  explicit Expression(Origin origin = kOperator) : origin_(origin) {}

  // Whether the parameters of a kernel can hold a fused expression over `rank` axes, whatever its
  // strides. `tensors` counts its outputs too.
  static bool fits(size_t tensors, size_t scalars, size_t rank);

  // The element of `view`, broadcast to the loops and cast to `dtype`.
  Value input(View view, tenon_dtype dtype);
  // The element's number in row-major order, cast to `dtype`.
  Value position(tenon_dtype dtype);
  // An element of `dtype` that is built into the program.
  Value constant(tenon_dtype dtype, uint64_t bits);
  Value cast(const Value& value, tenon_dtype dtype);

  // Calls a function of the pointwise family's text, for the holder of the last operand.
  // `function` goes into the source as it is, so it must never be a user's text.
  Value apply(std::string_view function, std::span<const Value> operands, tenon_dtype result);
  Value apply(std::string_view function, std::initializer_list<Value> operands,
              tenon_dtype result) {
    return apply(function, std::span(operands.begin(), operands.size()), result);
  }

  // ---- For the planners of kernels. ----

  // The number of operands of its loops, the output included.
  size_t operands() const { return operands_; }
  // The operand that has the most elements, or 0 if there is only the output.
  size_t largest_operand() const;
  // The loop along `axis` of `domain`, whose strides are the output's.
  Nest::Axis along(const tenon_tensor& domain, uint32_t axis) const;

  // Whether so many elements are worth wide accesses, and whether the program is specialized.
  bool is_large(const Target& target, int64_t elements) const;
  bool specializes(const Target& target, int64_t elements) const {
    return origin_ == kFused || is_large(target, elements);
  }
  bool has_one_input() const { return inputs_.size() == 1 && inputs_[0].view.present(); }
  // Too long to be worth unrolling over several packs.
  bool is_long() const { return dtypes_.size() > 48 || operands_ > 6; }

  // How many elements fill a pack of the widest operand that moves along `inner`.
  int64_t pack_size(const Nest::Axis& inner) const;
  // Whether each operand stands still along `inner`, or is contiguous and has its packs of `vec`
  // aligned at every step of `outer`.
  bool packs(int64_t vec, const Nest::Axis& inner, const Nest& outer) const;

  // "mul_add", from its first functions and then `last`, which may be empty.
  std::string name(std::string_view last) const;

  // Adds its parameters, and these for a kernel that takes `vec` elements at a time along `inner`,
  // starting `skipped` elements along it:
  //   Pack packs[PACKS]        holds the inputs
  //   LOAD_INPUTS(packs, at)   reads them, given the offset of each operand
  //   EVALUATE(packs, j)       declares each Value, for element j
  // An input whose packs lie along another axis gives element ROW of the kernel's COLUMN(input, j).
  void define(Step& step, const Nest::Axis& inner, int64_t vec, int64_t skipped = 0) const;

 private:
  struct Input {
    View view;  // Not present for a position.
    tenon_dtype dtype;
    size_t operand;  // 0 if it is none.
  };

  struct Function {
    std::string name;
    tenon_dtype dtype;  // Of its last operand.
  };

  Value declare(tenon_dtype dtype, const std::string& code);
  // Makes an integer that is 0 a fault.
  void check_divisor(const Value& divisor);

  Origin origin_;
  std::vector<Input> inputs_;
  size_t operands_ = 1;
  std::vector<tenon_dtype> dtypes_;  // Of each value.
  std::vector<Function> functions_;
  std::string code_;
  bool divides_integers_ = false;
};

// Replaces each `#` by a number.
std::string numbered(std::string_view pattern, size_t number);

// ---- The kernels that evaluate an expression. Each output has the holder of its value. ----

struct Result {
  View out;
  Expression::Value value;
};

// Adds the steps that store each result at every element. The outputs have one shape.
void plan_map(Plan& plan, const Expression& expression, std::span<const Result> results);
inline void plan_map(Plan& plan, const Expression& expression, const Result& result) {
  plan_map(plan, expression, {&result, 1});
}

// Adds the steps that reduce the value, whose loops have `shape`.
void plan_reduction(Plan& plan, const Expression& expression, const Result& result,
                    const kernels::Reduce& reduce, std::span<const int64_t> shape);

enum class Reducer : uint8_t { kSum, kMean, kMax, kMin, kArgmax };

void plan_reduction(Plan& plan, const Expression& expression, const Result& result, Reducer reducer,
                    std::span<const int64_t> shape, uint32_t axes);

// Adds the steps that scan `in`. It takes no expression, as it reads its input twice.
void plan_scan(Plan& plan, const View& out, const View& in, const kernels::Scan& scan);

void plan_passes(Plan& plan, const kernels::Passes& passes);
// The same where other steps share the passes' scratch memory, and find it with view_of().
void plan_passes(Plan& plan, const kernels::Passes& passes, const Binding& scratch);
View view_of(const Plan& plan, const kernels::Stored& stored, const Binding& scratch);
void plan_list_map(Plan& plan, const kernels::ListMap& map);

}  // namespace tenon::ops::portable
