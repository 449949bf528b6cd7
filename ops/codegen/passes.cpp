// The kernels of a kernels::Passes: a launch for each pass, and a thread for each item.
#include <utility>

#include "ops/codegen/expression.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kItems =
#include "items.tn.inc"
    ;
constexpr std::string_view kEachItem =
#include "each_item.tn.inc"
    ;

constexpr int64_t kLanes = 4;  // LANES in items.tn.

using kernels::Pass;
using kernels::Stored;

// Writes the statement that calls a pass's function, and gives the step what that refers to.
class ItemCall {
 public:
  ItemCall(const Plan& plan, Step& step, const Pass& pass, const Binding& scratch)
      : plan_(plan), step_(step), scratch_(scratch), holder_(holder_of(pass.dtype)) {
    std::string names;
    for (const Pass::Argument& argument : pass.arguments) {
      const auto [type, value] = declare(argument);
      const std::string name = next_name("argument#");
      text_.append("const ").append(type).append(" ").append(name).append(" = ").append(value);
      text_ += "; ";
      names += (names.empty() ? "" : ", ") + name;
    }
    text_.append(pass.function).append("(").append(names).append(");");
  }

  const std::string& text() const { return text_; }
  size_t varying() const { return varying_; }

 private:
  std::string next_name(std::string_view pattern) { return numbered(pattern, names_++); }

  std::string integer(const kernels::Integer& given) {
    std::string name = next_name("INTEGER#");
    if (given.is_fixed && std::in_range<int32_t>(given.value)) {
      step_.setting(name, given.value);
    } else {
      step_.size(name, given.value);
    }
    return given.steps.empty() ? name : name + numbered(" + at[#]", varying_++);
  }

  std::string parameter(const Binding& binding) {
    std::string name = next_name("given#");
    step_.parameter(name, binding);
    return name;
  }

  std::string address(const Stored& stored) {
    return parameter(view_of(plan_, stored, scratch_).binding);
  }

  std::string dtype(const Stored& stored) {
    std::string name = next_name("DTYPE#");
    step_.setting(name, stored.dtype());
    return name;
  }

  std::string number(const Stored& stored) {
    if (stored.kind == Stored::kArgument && plan_.view(stored.arg).is_scalar()) {
      return "V(value)(" + parameter({Binding::kScalar, stored.arg, 0, holder_}) + ", HOLDER)";
    }
    const std::string from = dtype(stored);
    return "GET_AS(load(" + address(stored) + ", 0, " + from + ", 1), 0, " + from + ", HOLDER)";
  }

  // Its type and its value. The order of the calls fixes that of the step's parameters.
  std::pair<std::string_view, std::string> declare(const Pass::Argument& argument) {
    const auto braced = [](const std::vector<std::string>& fields) {
      std::string text;
      for (const std::string& field : fields) text += (text.empty() ? "{" : ", ") + field;
      return text + "}";
    };
    switch (argument.kind) {
      case Pass::Argument::kTensor:
        return {"Tensor", braced({address(argument.stored), integer(argument.integers[0]),
                                  "(tn_u32)" + dtype(argument.stored)})};
      case Pass::Argument::kInteger: return {"index_t", integer(argument.integers[0])};
      case Pass::Argument::kRecord: {
        std::vector<std::string> fields;
        fields.reserve(argument.integers.size());
        for (const kernels::Integer& field : argument.integers) fields.push_back(integer(field));
        return {argument.type, braced(fields)};
      }
      case Pass::Argument::kReal: {
        const std::string name = next_name("REAL#");
        step_.real(name, argument.real);
        return {"value_t", "V(value)(" + name + ", HOLDER)"};
      }
      case Pass::Argument::kNumber: return {"value_t", number(argument.stored)};
      default:
        return {"Fault", braced({parameter({Binding::kFaultWord}),
                                 "(tn_u32)" + parameter({Binding::kFaultCode})})};
    }
  }

  const Plan& plan_;
  Step& step_;
  const Binding scratch_;
  const tenon_dtype holder_;
  std::string text_;
  size_t names_ = 0;
  size_t varying_ = 0;
};

}  // namespace

View view_of(const Plan& plan, const Stored& stored, const Binding& scratch) {
  if (stored.kind == Stored::kNone) return {};
  View view = stored.kind == Stored::kScratch ? View{scratch} : plan.view(stored.arg);
  view.binding.offset += stored.offset;
  view.alignment = power_of_two_in(static_cast<uint64_t>(stored.offset), view.alignment);
  view.tensor = stored.layout;
  return view;
}

void plan_passes(Plan& plan, const kernels::Passes& passes) {
  plan_passes(plan, passes, plan.scratch(TENON_U8, passes.scratch_bytes()).binding);
}

void plan_passes(Plan& plan, const kernels::Passes& passes, const Binding& scratch) {
  for (const Pass& described : passes.all()) {
    const Pass pass = described.in_lanes(kLanes, false);
    const Nest items = pass.loops();
    if (items.count() == 0) continue;
    plan.reach(static_cast<uint64_t>(items.count()));
    for (const Pass::Argument& argument : pass.arguments) {
      for (const kernels::Integer& integer : argument.integers) plan.reach(std::abs(integer.value));
    }
    // A CPU compiles slowly, and gains too little by what is built in.
    const Target& target = plan.target();
    const bool specialized = !target.is_cpu && target.specializes(items.count(), pass.dtype);
    Step& step = plan.add_step(pass.function, specialized).compute_in(pass.dtype);
    const ItemCall call(plan, step, pass, scratch);
    step.macro("CALL(at)", "(void)at; " + call.text()).constant("IS_FLOAT", is_float(pass.dtype));
    step.constant("LONGEST_SPAN", pass.longest_span).constant("NEIGHBOURS", pass.neighbours);
    step.nest("ITEMS", items, std::max<size_t>(call.varying(), 1));
    step.text(kItems).text(pass.library).text(pass.text).text(kEachItem);
    step.launch_threads(items.count());
  }
}

}  // namespace tenon::ops::portable
