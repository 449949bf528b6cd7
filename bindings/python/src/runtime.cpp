// Starting the runtime, errors, and what a thread's scopes are made of. The package's Python half
// gives these their public form.
#include "devices.hpp"
#include "dtypes.hpp"
#include "interrupts.hpp"
#include "parts.hpp"
#include "pytorch.hpp"

namespace tenon::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* make_error) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    if (error.status() == TENON_INTERRUPTED && PyErr_CheckSignals() != 0) return;
    PyObject* made = PyObject_CallFunction(static_cast<PyObject*>(make_error), "iO", error.status(),
                                           to_str(error.what()).ptr());
    if (made != nullptr) PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(made)), made);
    Py_XDECREF(made);
  }
}

// Text comes as bytes with no null in them, as paths may be anything.
void start_runtime(const Hinted<"dict[str, typing.Any]">& given) {
  const auto text = [&](const char* name) -> const char* {
    const nb::object value = given[name];
    return value.is_none() ? nullptr : nb::cast<nb::bytes>(value).c_str();
  };
  const tenon_options options = {.flags = nb::cast<bool>(given["default_folders"])
                                              ? 0
                                              : uint32_t{TENON_OPTIONS_NO_DEFAULT_FOLDERS},
                                 .plugin_path = text("plugin_path"),
                                 .disable = text("disable"),
                                 .patches = text("patches"),
                                 .device = text("device"),
                                 .fallback = text("fallback"),
                                 .cache_dir = text("cache_dir"),
                                 .log = text("log"),
                                 .dependent_launch = text("dependent_launch"),
                                 .probe_timeout_ms = nb::cast<uint32_t>(given["probe_timeout_ms"])};
  const WithoutGil unlocked;
  init(options);
}

void bind_autocast(nb::module_& module) {
  module.def(
      "push_autocast",
      [](Device device, bool enabled, const DtypeLike& dtype) {
        check(tenon_autocast_push(device.get(), enabled, dtype_of(dtype)));
      },
      "device"_a, "enabled"_a, "dtype"_a.none());
  module.def("push_upcast", [](Device device, tenon_upcast upcast) {
    check(tenon_autocast_push_upcast(device.get(), upcast));
  });
  module.def("push_call_options",
             [](uint32_t on, uint32_t off) { check(tenon_call_options_push(on, off)); });
  module.def("call_options", call_options);
  module.def("pop_autocast", [] { check(tenon_autocast_pop()); });
  module.def(
      "autocast_state", [](Device device) -> Hinted<"tuple[bool, tenon._core.DType, bool]"> {
        const AutocastState state = autocast_state(device);
        return nb::object(
            nb::make_tuple(state.enabled, PyDtype{state.dtype}, upcasts_to_fp32(device)));
      });

  nb::class_<AutocastSnapshot>(module, "AutocastSnapshot", nb::is_final(),
                               "This thread's autocast state and call options, as they are now.\n\n"
                               "A `with` statement restores them, on any thread.")
      .def("__init__",
           [](AutocastSnapshot* self) { new (self) AutocastSnapshot(AutocastSnapshot::save()); })
      .def("__enter__",
           [](const AutocastSnapshot& self) { check(tenon_autocast_push_snapshot(self.get())); })
      .def(
          "__exit__", [](nb::handle, const nb::args&) { check(tenon_autocast_pop()); },
          nb::sig("def __exit__(self, *error: object) -> None"));
}

}  // namespace

void bind_runtime(nb::module_& module) {
  nb::register_exception_translator(translate_error,
                                    python_function("tenon._errors", "error_for").release().ptr());
  module.def("set_pytorch_devices", PyTorch::set_devices, "devices"_a);
  module.def("version", tenon_version);
  module.def("start_runtime", start_runtime, "options"_a);
  module.def("register_operators", [] { check(tenon_ops_register()); }, Waits());
  module.def("load_plugin", [](const nb::bytes& path) {
    const std::string text(path.c_str(), path.size());
    wait_without_gil([&] { load_plugin(c_text("`path`", text)); });
  });
  module.def("load_report", [](bool open_devices) {
    return to_str(wait_without_gil(
        [&] { return load_report(open_devices ? TENON_REPORT_OPEN_DEVICES : 0); }));
  });
  module.def("push_range", [](Device device, const std::string& name) {
    check(tenon_range_push(device.get(), c_text("`name`", name)));
  });
  module.def("pop_range", [](Device device) { check(tenon_range_pop(device.get())); });
  bind_autocast(module);
}

}  // namespace tenon::python
