#include "routes.hpp"

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/native/Resize.h>

#include <tenon/helpers/dtype.hpp>

#include "call.hpp"
#include "fallback.hpp"
#include "overlap.hpp"
#include "pinned.hpp"
#include "plugin_operators.hpp"

namespace tenon::bridge {
namespace {

std::span<const IValue> args_of(const c10::OperatorHandle& op, const c10::Stack& stack) {
  return std::span(stack).last(op.schema().arguments().size());
}

void finish(const c10::OperatorHandle& op, c10::Stack& stack, std::span<Tensor> results) {
  torch::jit::drop(stack, op.schema().arguments().size());
  for (Tensor& result : results) stack.emplace_back(std::move(result));
}

// Numbers and indices may be given in CPU tensors, which every way of running reads at once.
void wait_for_pinned(std::span<const IValue> args) {
  for (const IValue& arg : args) {
    for_each_tensor(arg, [&](const Tensor& tensor) {
      if (!tensor.is_cpu() || tensor.unsafeGetTensorImpl()->is_wrapped_number()) return;
      wait_if_pinned(tensor, device_of(args));
    });
  }
}

void run_mapped(Kernel kernel, Form form, const c10::OperatorHandle& op, c10::Stack& stack) {
  Call call(args_of(op, stack), form);
  Tensor result = call.deliver(kernel(call));
  finish(op, stack, call.results().size() > 1 ? call.results() : std::span(&result, 1));
}

void run_listed(const ListMapping& row, Form form, const c10::OperatorHandle& op,
                c10::Stack& stack) {
  IValue results = row.kernel(Call(args_of(op, stack), form));
  finish(op, stack, {});
  if (!op.schema().returns().empty()) stack.push_back(std::move(results));
}

// A composition answers with its results, or with none if it declines.
std::vector<Tensor> run_composition(const c10::OperatorHandle& composition, Call& call) {
  const std::span<const IValue> inputs = call.inputs();
  const c10::Device device = device_of(inputs);
  for (const IValue& arg : inputs) {
    require(!arg.isComplexDouble(), "a number is complex");
    for_each_tensor(arg, [&](const Tensor& tensor) {
      require(is_standard(dtype_of(tensor.scalar_type())), "no device kernel takes its dtype");
      require(tensor.device() == device || tensor.is_cpu());
    });
  }
  require(call.destination() == nullptr || !may_overlap_itself(*call.destination()),
          "its result overlaps itself");
  const KernelScope scope;
  c10::Stack stack(inputs.begin(), inputs.end());
  composition.callBoxed(stack);
  std::vector<Tensor> results;
  for (const IValue& value : stack.back().toListRef()) {
    Tensor& result = results.emplace_back(value.isNone() ? Tensor() : value.toTensor());
    if (call.destination() != nullptr && result.is_same(*call.destination())) continue;
    for (const IValue& arg : inputs) {
      for_each_tensor(arg, [&](const Tensor& tensor) {
        if (result.has_storage() && result.is_alias_of(tensor)) result = result.clone();
      });
    }
  }
  require(!results.empty());
  results[0] = call.deliver(std::move(results[0]));
  return results;
}

struct Route {
  Kernel kernel = nullptr;
  std::optional<c10::OperatorHandle> composition;
  Form form = Form::kNew;
  OverlapRule overlap;
  const ListMapping* listed = nullptr;
};

class Routed final : public c10::OperatorKernel {
 public:
  explicit Routed(Route route) : route_(std::move(route)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, c10::Stack* stack) {
    refuse_overlap(args_of(op, *stack));
    wait_for_pinned(args_of(op, *stack));
    std::string reason;
    const auto attempt = [&](const auto& way) {
      try {
        return way();
      } catch (Declined& declined) {
        reason = std::move(declined.reason);
        return false;
      }
    };
    const auto by_table = [&] {
      if (route_.listed != nullptr) {
        run_listed(*route_.listed, route_.form, op, *stack);
      } else {
        run_mapped(route_.kernel, route_.form, op, *stack);
      }
      return true;
    };
    const bool has_row = route_.kernel != nullptr || route_.listed != nullptr;
    const auto by_plugin = [&] {
      // A kernel that is only for the host must not take work from a device that can do it.
      const OptionsScope options(has_row || route_.composition ? TENON_CALL_NO_FALLBACK : 0);
      auto results = run_plugin_operator(op.schema(), args_of(op, *stack));
      if (results) finish(op, *stack, *results);
      return results.has_value();
    };
    const auto by_composition = [&] {
      // PyTorch's own loop over a list.
      constexpr auto kLoop = c10::DispatchKey::CompositeExplicitAutograd;
      if (route_.listed != nullptr && op.hasKernelForDispatchKey(kLoop)) {
        op.callBoxedForDispatchKey(kLoop, *stack);
        return true;
      }
      if (!route_.composition) return false;
      Call call(args_of(op, *stack), route_.form);
      std::vector<Tensor> results = run_composition(*route_.composition, call);
      finish(op, *stack, results);
      return true;
    };
    const bool plugin_first = !has_row || plugin_.exists(op.schema());
    if (plugin_first && attempt(by_plugin)) return;
    if ((has_row && attempt(by_table)) || attempt(by_composition)) return;
    run_on_cpu(op, *stack, reason.empty() ? "it has no device kernel" : reason);
  }

 private:
  void refuse_overlap(std::span<const IValue> args) const {
    if (route_.form == Form::kInPlace) route_.overlap.enforce(args[0], args);
    if (route_.form == Form::kOut) route_.overlap.enforce(args.back(), args.first(args.size() - 1));
  }

  Route route_;
  PluginDefinition plugin_;
};

// The `out` form of an operator with several results.
class IntoOuts final : public c10::OperatorKernel {
 public:
  explicit IntoOuts(const c10::OperatorHandle& plain) : plain_(plain), overlap_(plain) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, c10::Stack* stack) {
    const std::span<const IValue> args = args_of(op, *stack);
    const size_t count = op.schema().returns().size();
    c10::Stack results(args.begin(), args.end() - static_cast<ptrdiff_t>(count));
    const KernelScope scope;
    plain_.callBoxed(results);
    std::vector<Tensor> outs;
    for (const IValue& given : args.last(count)) {
      const Tensor& out = given.toTensor();
      const Tensor& result = results[outs.size()].toTensor();
      TORCH_CHECK(
          !result.defined() || (out.dtype() == result.dtype() && out.device() == result.device()),
          op.schema().name(), ": expected out[", outs.size(), "] to be ", result.dtype(), " on ",
          result.device(), ", given ", out.dtype(), " on ", out.device());
      overlap_.enforce(given, args.first(args.size() - count));
      outs.push_back(out);
    }
    for (size_t i = 0; i < count; ++i) {
      const Tensor& result = results[i].toTensor();
      if (!result.defined()) continue;
      at::native::resize_output(outs[i], result.sizes());
      outs[i].copy_(result);
    }
    finish(op, *stack, outs);
  }

 private:
  c10::OperatorHandle plain_;
  OverlapRule overlap_;
};

class ForInference final : public c10::OperatorKernel {
 public:
  explicit ForInference(const Mapping& row) : row_(row) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, c10::Stack* stack) {
    if (!mapped(op, *stack)) {
      op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, *stack);
    }
  }

 private:
  bool is_plain(const IValue& arg) const {
    bool is_plain = true;
    for_each_tensor(arg, [&](const Tensor& tensor) {
      is_plain &=
          (row_.differentiates || !c10::GradMode::is_enabled() || !tensor.requires_grad()) &&
          !tensor._fw_grad(0).defined() && !at::isTensorSubclassLike(tensor) && !tensor.is_neg();
    });
    return is_plain;
  }

  bool mapped(const c10::OperatorHandle& op, c10::Stack& stack) const {
    const auto plain = [this](const IValue& arg) { return is_plain(arg); };
    if (!std::ranges::all_of(args_of(op, stack), plain)) return false;
    try {
      run_mapped(row_.kernel, Form::kNew, op, stack);
      return true;
    } catch (const Declined&) {
      return false;
    }
  }

  Mapping row_;
};

c10::OperatorHandle find_operator(const std::string& name) {
  const c10::OperatorName parsed = torch::jit::parseName(name);
  return c10::Dispatcher::singleton().findSchemaOrThrow(parsed.name.c_str(),
                                                        parsed.overload_name.c_str());
}

Form form_of(const c10::FunctionSchema& schema) {
  if (!schema.is_mutable()) return Form::kNew;
  if (schema.arguments().back().is_out()) return Form::kOut;
  // One that changes only a later argument, such as a running average, still makes its results.
  return schema.is_mutable({c10::SchemaArgType::input, 0}) ? Form::kInPlace : Form::kNew;
}

bool same_inputs(const c10::FunctionSchema& a, const c10::FunctionSchema& b) {
  const auto inputs = [](const c10::FunctionSchema& schema) {
    return std::span(schema.arguments())
        .first(std::ranges::find_if(schema.arguments(), &c10::Argument::is_out) -
               schema.arguments().begin());
  };
  return std::ranges::equal(inputs(a), inputs(b), [](const auto& x, const auto& y) {
    return x.name() == y.name() && *x.type() == *y.type();
  });
}

// Finds the in-place and `out` forms of operators.
class Forms {
 public:
  Forms() {
    for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
      overloads_.emplace(name.name, name);
    }
  }

  // The operator itself comes first.
  std::vector<c10::OperatorHandle> of(const std::string& name) const {
    std::vector<c10::OperatorHandle> forms = {find_operator(name)};
    const c10::FunctionSchema& schema = forms[0].schema();
    if (form_of(schema) != Form::kNew || schema.returns().empty()) return forms;
    for (const c10::OperatorHandle& other : named(schema.name())) {
      // A kernel for an operator that autograd sees through would hide it from autograd.
      if (other.schema().is_mutable() && same_inputs(schema, other.schema()) &&
          !other.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
        forms.push_back(other);
      }
    }
    return forms;
  }

  // Each overload of the operator and of its in-place form, but those with an `out`.
  std::vector<c10::OperatorHandle> overloads_of(const std::string& name) const {
    std::vector<c10::OperatorHandle> all = named(name);
    std::erase_if(all, [](const auto& op) { return form_of(op.schema()) == Form::kOut; });
    return all;
  }

 private:
  // Those called `name`, or that and an underscore.
  std::vector<c10::OperatorHandle> named(const std::string& name) const {
    std::vector<c10::OperatorHandle> all;
    for (const std::string& base : {name, name + "_"}) {
      for (auto [next, end] = overloads_.equal_range(base); next != end; ++next) {
        if (const auto found = c10::Dispatcher::singleton().findSchema(next->second))
          all.push_back(*found);
      }
    }
    return all;
  }

  std::multimap<std::string, c10::OperatorName> overloads_;
};

template <class Functor, class Argument>
torch::CppFunction boxed(const Argument& argument) {
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Functor>(argument));
}

}  // namespace

torch::Library& kernels_for(const char* name_space, c10::DispatchKey key) {
  return *new torch::Library(torch::Library::IMPL, name_space, key, __FILE__, __LINE__);
}

void install_routes(torch::Library& aten, const std::vector<std::string>& composed) {
  const Forms forms;
  std::map<std::string, Route> routes;
  std::map<std::string, c10::OperatorHandle> into_outs;
  const auto edit = [&](const std::string& name, c10::function_ref<void(Route&)> change) {
    const std::vector<c10::OperatorHandle> all = forms.of("aten::" + name);
    for (const c10::OperatorHandle& op : all) {
      if (op != all[0] && op.schema().returns().size() > 1) {
        into_outs.emplace(toString(op.operator_name()), all[0]);
        continue;
      }
      Route& route = routes[toString(op.operator_name())];
      route.form = form_of(op.schema());
      route.overlap = OverlapRule(op);
      change(route);
    }
  };
  for (const Table* table = Table::first; table != nullptr; table = table->next) {
    for (const Mapping& row : table->rows) {
      edit(row.name, [&](Route& route) { route.kernel = row.kernel; });
    }
    for (const ListMapping& row : table->rows_for_lists) {
      for (const c10::OperatorHandle& op : forms.overloads_of(std::string("aten::") + row.name)) {
        routes[toString(op.operator_name())] = {.form = form_of(op.schema()), .listed = &row};
      }
    }
  }
  for (const std::string& name : composed) {
    edit(name, [&](Route& route) { route.composition = find_operator("tenon_composed::" + name); });
  }
  for (const auto& [name, route] : routes) aten.impl(name.c_str(), boxed<Routed>(route));
  for (const auto& [name, plain] : into_outs) {
    if (!routes.contains(name)) aten.impl(name.c_str(), boxed<IntoOuts>(plain));
  }
  kernels_for("_", c10::DispatchKey::PrivateUse1).fallback(boxed<Routed>(Route()));

  torch::Library& autograd = kernels_for("aten", c10::DispatchKey::AutogradPrivateUse1);
  for (const Table* table = Table::first; table != nullptr; table = table->next) {
    for (const Mapping& row : table->rows_for_inference) {
      aten.impl(row.name, boxed<ForInference>(row));
      autograd.impl(row.name, boxed<ForInference>(row));
    }
  }
}

}  // namespace tenon::bridge
