// The values of a fusion, and what its typed calls are made of. tenon/fusion.hpp includes it.
#pragma once

#include <tenon/fusion.h>

#include <optional>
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

// An argument of an operator: an Operand, or an attribute such as arg::integer(1).
class Argument {
 public:
  Argument(Value value) : operand_(value) {}
  Argument(Operand operand) : operand_(operand) {}
  Argument(tenon_arg attribute) : attribute_(attribute) {}

  tenon_fusion* fusion() const { return operand_.fusion(); }
  tenon_arg in(tenon_fusion* user) const {
    if (attribute_) return *attribute_;
    tenon_arg value = arg::integer(operand_.in(user));
    value.kind = TENON_FUSION_ARG_VALUE;
    return value;
  }

 private:
  Operand operand_;
  std::optional<tenon_arg> attribute_;
};

// The fusion of the first Value among these.
template <class T>
tenon_fusion* fusion_of(std::initializer_list<T> arguments) {
  for (const T& argument : arguments) {
    if (argument.fusion() != nullptr) return argument.fusion();
  }
  return nullptr;
}

// Any standard operator by name, with its arguments after `out`. At least one is a Value.
inline Value call(const char* op, std::initializer_list<Argument> arguments) {
  tenon_fusion* fusion = fusion_of(arguments);
  std::vector<tenon_arg> args;
  for (const Argument& argument : arguments) args.push_back(argument.in(fusion));
  return Value::define(tenon_fusion_call, fusion, op, args.data(), arg::detail::count(args.size()));
}

inline Value pointwise(const char* op, std::initializer_list<Operand> operands) {
  tenon_fusion* fusion = fusion_of(operands);
  std::vector<tenon_fusion_value> ids;
  for (const Operand& operand : operands) ids.push_back(operand.in(fusion));
  return Value::define(tenon_fusion_pointwise, fusion, op, ids.data(),
                       arg::detail::count(ids.size()));
}

inline Value reduce(const char* op, Value in, Ints axes, bool keep_dims = false,
                    tenon_dtype dtype = TENON_NO_DTYPE) {
  return Value::define(tenon_fusion_reduce, in.fusion(), op, in.get(), axes.data(),
                       Value::count(axes), keep_dims ? 1U : 0U, dtype);
}

}  // namespace tenon::fusion::inline TENON_CPP_NAMESPACE
