#include "core/src/registry/defaults.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <tenon/helpers/dtype.hpp>

#include "core/src/base/checks.hpp"
#include "core/src/registry/arg_kinds.hpp"

namespace tenon::core {
namespace {

bool is_only_read(const tenon_param& param) {
  return param.kind == TENON_ARG_TENSOR && (param.flags & TENON_PARAM_OUT) == 0;
}

bool is_every_axis(const tenon_arg& arg) {
  return arg.kind == TENON_ARG_INTS && arg.count == TENON_EVERY_AXIS;
}

// The tensor has yet to be checked. One that is missing or malformed has no axes.
tenon_arg axes_of(const tenon_arg& arg) {
  static constexpr auto kAxes = [] {
    std::array<int64_t, TENON_MAX_RANK> axes{};
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }();
  const bool has_axes =
      arg.kind == TENON_ARG_TENSOR && is_readable(arg) && arg.as.tensor->rank <= TENON_MAX_RANK;
  return {TENON_ARG_INTS, has_axes ? arg.as.tensor->rank : 0, {.integers = kAxes.data()}};
}

void check_default(const tenon_param& param, const tenon_arg& given, const std::string& argument) {
  if (given.kind == TENON_ARG_NONE) return;
  const auto expect = [&](bool holds, const std::string& expected) {
    if (!holds) refuse(argument, expected, kind_name(given.kind));
  };
  expect((param.flags & TENON_PARAM_OPTIONAL) == 0, "none for an optional parameter");
  if (param.kind == TENON_ARG_TENSOR || param.kind == TENON_ARG_TENSORS) {
    expect(param.kind == TENON_ARG_TENSOR && (param.flags & TENON_PARAM_HOST_SCALAR) != 0,
           "none for a parameter that cannot be one host scalar");
    return expect(given.kind == TENON_ARG_INT || given.kind == TENON_ARG_FLOAT,
                  "an integer or a float for a host scalar");
  }
  expect(given.kind == param.kind, kind_name(param.kind));
  if (!is_every_axis(given) && !is_readable(given)) {
    const auto [expected, found] = why_unreadable(given);
    refuse(argument, expected, found);
  }
  if (given.kind == TENON_ARG_DTYPE && TENON_DTYPE_BITS(given.as.dtype) == 0) {
    refuse(argument, "a dtype", dtype_name(given.as.dtype));
  }
}

}  // namespace

Defaults::Defaults(std::span<const tenon_param> params, const tenon_arg* given)
    : first_input_(std::ranges::find_if(params, is_only_read) - params.begin()) {
  if (given == nullptr) return;
  stated_.assign(given, given + params.size());
  for (size_t i = 0; i < params.size(); ++i) {
    const std::string argument = absl::StrCat("schema.defaults[", i, "]");
    check_default(params[i], stated_[i], argument);
    if (is_every_axis(stated_[i]) && first_input_ == params.size()) {
      refuse(argument, "a list, as no tensor is only read", "TENON_EVERY_AXIS");
    }
    own(stated_[i]);
    const bool is_number = params[i].kind == TENON_ARG_TENSOR && given[i].kind != TENON_ARG_NONE;
    supplied_.push_back(is_number ? host_scalar(stated_[i]) : stated_[i]);
  }
}

void Defaults::own(tenon_arg& arg) {
  if (is_every_axis(arg)) {
    arg.as.integers = nullptr;
  } else if (arg.kind == TENON_ARG_INTS) {
    arg.as.integers = lists_.emplace_back(arg.as.integers, arg.as.integers + arg.count).data();
  } else if (arg.kind == TENON_ARG_TEXT) {
    arg.as.text = texts_.emplace_back(arg.as.text, arg.as.text + arg.count).data();
  }
}

tenon_arg Defaults::host_scalar(tenon_arg& number) {
  const tenon_dtype dtype = number.kind == TENON_ARG_INT ? TENON_I64 : TENON_F64;
  scalars_.push_back({.address = &number.as, .dtype = dtype});
  return {TENON_ARG_TENSOR, 0, {.tensor = &scalars_.back()}};
}

bool Defaults::apply_to(std::span<const tenon_arg> args) const {
  for (size_t i = 0; i < supplied_.size(); ++i) {
    if (args[i].kind == TENON_ARG_NONE && supplied_[i].kind != TENON_ARG_NONE) return true;
  }
  return false;
}

void Defaults::supply(std::span<tenon_arg> args) const {
  for (size_t i = 0; i < supplied_.size(); ++i) {
    if (args[i].kind != TENON_ARG_NONE) continue;
    args[i] = is_every_axis(supplied_[i]) ? axes_of(args[first_input_]) : supplied_[i];
  }
}

}  // namespace tenon::core
