#include "ops/codegen/expression.hpp"

#include <tenon/helpers/guard.hpp>

#include <algorithm>

namespace tenon::ops::portable {
namespace {

// A kernel's name lists so many functions at most.
constexpr size_t kNamedFunctions = 6;

std::string suffix(tenon_dtype dtype) { return dtype_name(holder_of(dtype)); }

}  // namespace

std::string numbered(std::string_view pattern, size_t number) {
  std::string text;
  for (const char letter : pattern) {
    text += letter == '#' ? std::to_string(number) : std::string(1, letter);
  }
  return text;
}

// A reduction needs the most. It has two nests, which part the axes between them, one more operand
// and seven more parameters. A division takes two for the fault word.
bool Expression::fits(size_t tensors, size_t scalars, size_t rank) {
  const size_t inner = std::max<size_t>(rank, 1) - 1;
  const size_t room = Step::nest_room(tensors, inner) + Step::nest_room(tensors, 0);
  const size_t bindings = tensors + scalars + 4;
  const size_t words = (room + 2) * (tensors + 3) + 5;
  return tensors < kMaxOperands && bindings <= Step::kMaxBindings &&
         (bindings + words) * sizeof(int64_t) <= Step::kMaxParameterBytes;
}

Expression::Value Expression::declare(tenon_dtype dtype, const std::string& code) {
  Value value{numbered("v#", dtypes_.size()), dtype};
  dtypes_.push_back(dtype);
  code_ += "const tn_" + suffix(dtype) + " " + value.name + " = " + code + "; ";
  return value;
}

Expression::Value Expression::input(View view, tenon_dtype dtype) {
  // The host casts a scalar, which may be an f64 that the device could not read.
  if (view.is_scalar()) view.binding.dtype = view.tensor.dtype = dtype;
  const size_t number = inputs_.size();
  inputs_.push_back({view, dtype, view.is_scalar() && origin_ == kFused ? 0 : operands_++});
  return declare(dtype,
                 "cast_" + suffix(dtype) + numbered("(BITS#(packs[#], j), IN#, AS#)", number));
}

Expression::Value Expression::position(tenon_dtype dtype) {
  return input({.tensor = {.dtype = TENON_I64}}, dtype);
}

Expression::Value Expression::constant(tenon_dtype dtype, uint64_t bits) {
  return declare(dtype, "value_" + suffix(dtype) + "(" + std::to_string(bits) + "UL, " +
                            dtype_macro(dtype) + ")");
}

Expression::Value Expression::cast(const Value& value, tenon_dtype dtype) {
  const std::string from = dtype_macro(holder_of(value.dtype));
  return declare(dtype, "cast_" + suffix(dtype) + "(bits_" + suffix(value.dtype) + "(" +
                            value.name + ", " + from + "), " + from + ", " + dtype_macro(dtype) +
                            ")");
}

void Expression::check_divisor(const Value& divisor) {
  if (is_float(divisor.dtype)) return;
  divides_integers_ = true;
  code_ += "if (" + divisor.name + " == 0) *(TN_GLOBAL tn_u32*)fault = (tn_u32)fault_code; ";
}

Expression::Value Expression::apply(std::string_view function, std::span<const Value> operands,
                                    tenon_dtype result) {
  functions_.push_back({std::string(function), operands.back().dtype});
  if (kernels::divides(function)) check_divisor(operands.back());
  std::string call = std::string(function) + "_" + suffix(operands.back().dtype);
  for (const Value& operand : operands) {
    call += (&operand == operands.data() ? "(" : ", ") + operand.name;
  }
  return declare(result, call + ")");
}

size_t Expression::largest_operand() const {
  size_t largest = 0;
  int64_t most = 0;
  for (const Input& input : inputs_) {
    int64_t elements = 1;
    for (uint32_t axis = 0; axis < input.view.tensor.rank; ++axis) {
      if (input.view.stride(axis) != 0) elements *= input.view.size(axis);
    }
    if (input.operand == 0 || elements <= most) continue;
    largest = input.operand;
    most = elements;
  }
  return largest;
}

Nest::Axis Expression::along(const tenon_tensor& domain, uint32_t axis) const {
  tenon_tensor positions = domain;
  set_dense_strides(positions);
  Nest::Axis loop{domain.shape[axis], {broadcast_stride(domain, domain.rank, axis)}};
  for (const auto& [view, dtype, operand] : inputs_) {
    if (operand == 0) continue;
    loop.strides[operand] =
        broadcast_stride(view.present() ? view.tensor : positions, domain.rank, axis);
  }
  return loop;
}

bool Expression::is_large(const Target& target, int64_t elements) const {
  return target.specializes(elements,
                            origin_ == kFused ? tenon_dtype{TENON_F32} : inputs_.back().dtype);
}

int64_t Expression::pack_size(const Nest::Axis& inner) const {
  int64_t vec = kPackBytes;
  for (const auto& [view, dtype, operand] : inputs_) {
    if (operand == 0 || !view.present() || inner.strides[operand] == 0) continue;
    vec = std::min(vec, portable::pack_size({&view}));
  }
  return vec;
}

bool Expression::packs(int64_t vec, const Nest::Axis& inner, const Nest& outer) const {
  return std::ranges::all_of(inputs_, [&](const Input& input) {
    const int64_t stride = input.operand == 0 ? 0 : inner.strides[input.operand];
    return stride == 0 || (stride == 1 && input.view.aligns(vec, outer, input.operand));
  });
}

std::string Expression::name(std::string_view last) const {
  std::string text = origin_ == kFused ? "fused" : "";
  const auto add = [&](std::string_view word) {
    text.append(text.empty() ? "" : "_").append(word);
  };
  for (size_t i = 0; i < std::min(functions_.size(), kNamedFunctions); ++i) add(functions_[i].name);
  if (functions_.size() > kNamedFunctions) {
    add(numbered("and_#_more", functions_.size() - kNamedFunctions));
  }
  if (!last.empty() || functions_.empty()) add(last.empty() ? "copy" : last);
  return text;
}

void Expression::define(Step& step, const Nest::Axis& inner, int64_t vec, int64_t skipped) const {
  std::string loads;
  for (size_t number = 0; number < inputs_.size(); ++number) {
    const auto& [view, dtype, operand] = inputs_[number];
    const auto named = [&](std::string_view pattern) { return numbered(pattern, number); };
    step.setting(named("IN#"), view.dtype());
    if (dtype == TENON_F32 || dtype == TENON_F64) {
      step.constant(named("AS#"), dtype);
    } else {
      step.setting(named("AS#"), dtype);
    }

    const int64_t stride = operand == 0 ? 0 : inner.strides[operand];
    const Binding binding = view.advanced(skipped * stride);
    const bool in_packs = vec > 1 && stride != 0;
    std::string_view bits = in_packs ? "element(pack, j, IN#)" : "element(pack, 0, IN#)";
    const bool is_turned = in_packs && stride != 1;
    if (is_turned) bits = "element(COLUMN(#, j), ROW, IN#)";
    std::string_view load =
        in_packs ? "load(in#, at[AT#], IN#, VEC)" : "load(in#, at[AT#], IN#, 1)";
    if (!view.present()) {
      step.size(named("SKIPPED#"), skipped * stride);
      load = "pack_of((tn_u64)(at[AT#] + SKIPPED#))";
      bits = is_turned ? "(element(COLUMN(#, j), 0, I64) + ROW)" : "(element(pack, 0, I64) + j)";
    } else if (!step.specialized()) {
      // One program takes a tensor or a host scalar.
      step.parameter(named("in#"), view.is_scalar() ? Binding{} : binding);
      step.parameter(named("scalar#"), view.is_scalar() ? binding : Binding{Binding::kZero});
      load = "in# ? load(in#, at[AT#], IN#, 1) : pack_of(scalar#)";
    } else {
      step.parameter(named("in#"), binding);
      if (view.is_scalar()) load = "pack_of(in#)";
    }
    step.constant(named("AT#"), static_cast<int64_t>(operand));
    step.macro(named("BITS#(pack, j)"), named(bits));
    loads += named("packs[#] = ") + named(load) + "; ";
  }
  if (divides_integers_) {
    step.parameter("fault", {Binding::kFaultWord}).parameter("fault_code", {Binding::kFaultCode});
  }
  // With no input there is still a pack, and no compiler may find it unused.
  const bool none = inputs_.empty();
  step.constant("PACKS", none ? 1 : std::ssize(inputs_));
  step.macro("LOAD_INPUTS(packs, at)", none ? "packs[0] = pack_of(0);" : loads);
  step.macro("EVALUATE(packs, j)", (none ? "(void)packs[0].word[0]; " : "") + code_);
  for (const tenon_dtype dtype : dtypes_) step.math(dtype);
  for (const Function& function : functions_) step.math(function.dtype, function.name);
}

}  // namespace tenon::ops::portable
