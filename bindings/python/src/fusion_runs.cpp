// Running a fusion, and planning a run.
#include "fusions.hpp"

namespace tenon::python {
namespace {

// The arguments of one run.
class FusionRun {
 public:
  FusionRun(PyFusion& fusion, const nb::tuple& inputs, nb::handle sizes, nb::handle state)
      : fusion_(fusion), sizes_("sizes", sizes) {
    if (inputs.size() != fusion.input_dtypes.size()) {
      throw_python(PyExc_TypeError, "the fusion takes " +
                                        std::to_string(fusion.input_dtypes.size()) +
                                        " inputs, and was given " + std::to_string(inputs.size()));
    }
    auto* views = operands_.room<tenon_tensor>(inputs.size() + 1);
    for (size_t i = 0; i < inputs.size(); ++i) {
      read_input("input " + std::to_string(i), inputs[i], fusion.input_dtypes[i], views[i]);
    }
    args_ = {TENON_SIZED(tenon_fusion_args),
             .input_count = static_cast<uint32_t>(inputs.size()),
             .output_count = fusion.output_count,
             .size_count = sizes_.size(),
             .inputs = views,
             .sizes = sizes_.data()};
    if (state.is_none()) return;
    tenon_tensor& view = views[inputs.size()];
    // A function gives the default generator's, on the device that the inputs have chosen.
    const bool is_function = PyCallable_Check(state.ptr()) != 0;
    operands_.add_tensor("state", is_function ? state(operands_.device()) : nb::borrow(state), true,
                         view);
    args_.state = &view;
  }

  // `given` has a tensor or None for each output.
  nb::list run(const nb::tuple& given) {
    const uint32_t count = args_.output_count;
    if (given.size() != count) {
      throw_python(PyExc_TypeError, "`out`: expected " + std::to_string(count) +
                                        " tensors, given " + std::to_string(given.size()));
    }
    auto* outputs = operands_.room<tenon_tensor>(count + 1);
    for (uint32_t i = 0; i < count; ++i) {
      if (!given[i].is_none()) operands_.add_tensor("out", given[i], true, outputs[i]);
    }
    const PyStream& stream = operands_.stream(operands_.device());
    auto* described = operands_.room<tenon_tensor>(count + 1);
    check(tenon_fusion_infer(fusion_.handle.get(), stream.device().get(), &args_, described));
    nb::list results;
    for (uint32_t i = 0; i < count; ++i) {
      const bool lacks = given[i].is_none();
      if (lacks) outputs[i] = described[i];
      results.append(lacks ? operands_.empty(stream, outputs[i]) : nb::object(given[i]));
    }
    args_.outputs = outputs;
    operands_.run(fusion_.may_fault, [&] {
      ++fusion_.runs;
      const tenon_status status = without_gil(
          [&] { return tenon_fusion_run(fusion_.handle.get(), stream.get().get(), &args_); });
      --fusion_.runs;
      check(status);
    });
    return results;
  }

  nb::tuple plan() const {
    const detail::Owned<const tenon_fusion_plan, tenon_fusion_plan_release> plan(
        detail::fetch<const tenon_fusion_plan*>(tenon_fusion_plan_create, fusion_.handle.get(),
                                                operands_.device().get(), &args_));
    const auto text = [](const char* it) {
      return it != nullptr ? to_str(it) : nb::object(nb::none());
    };
    nb::list segments;
    for (const tenon_fusion_segment* it : std::span(plan->segments, plan->segment_count)) {
      segments.append(nb::make_tuple(
          text(it->kind), text(it->operators), it->kernels, it->scratch_bytes,
          to_tuple({it->batch, it->m, it->n, it->k}),
          nb::make_tuple(text(it->a.layout), text(it->b.layout), text(it->out.layout))));
    }
    return nb::make_tuple(segments, plan->scratch_bytes, text(plan->fallback), text(plan->text));
  }

 private:
  void read_input(const std::string& argument, nb::handle value, tenon_dtype dtype,
                  tenon_tensor& view) {
    Number number(value);
    if (!number) number = Number::in_array(value);
    if (!number) return operands_.add_tensor(argument, value, false, view);
    if (category(number.dtype()) > category(dtype)) {
      refuse_type(argument, ("a number for " + dtype_name(dtype)).c_str(), value);
    }
    view = {.address = operands_.room<uint64_t>(1), .dtype = dtype};
    number.store(argument, dtype, view.address);
  }

  PyFusion& fusion_;
  IntList sizes_;
  Operands operands_;
  tenon_fusion_args args_;
};

}  // namespace

void bind_fusion_runs(nb::class_<PyFusion>& type) {
  type.def(
          "run",
          [](PyFusion& self, const nb::tuple& inputs, const ShapeLike& sizes, const Anything& state,
             const nb::tuple& out) { return FusionRun(self, inputs, sizes, state).run(out); },
          "inputs"_a, "sizes"_a, "state"_a.none(), "out"_a)
      .def("plan", [](PyFusion& self, const nb::tuple& inputs, const ShapeLike& sizes) {
        return FusionRun(self, inputs, sizes, nb::none()).plan();
      });
}

}  // namespace tenon::python
