// tenon.Program and tenon.Function: kernels that are launched as they are.
#include <cstring>

#include "devices.hpp"
#include "dtypes.hpp"
#include "numbers.hpp"
#include "operands.hpp"
#include "parts.hpp"
#include "sources.hpp"

namespace tenon::python {
namespace {

struct PyProgram {
  Program program;
  Device device;
  nb::object text;  // Empty for a binary.
};

// What a kernel's parameter is made from.
struct Slot {
  tenon_value_kind kind;
  tenon_dtype dtype;  // Of a number. Otherwise it is an address, or a struct's bytes.
  bool may_write = true;
};

Slot slot_of(nb::handle declared) {
  if (declared.is(nb::type<PyTensor>())) return {TENON_VALUE_ADDRESS, TENON_NO_DTYPE};
  if (nb::isinstance<nb::int_>(declared)) {
    const int64_t bytes = integer_of("parameters", declared);
    if (bytes < 1 || bytes > TENON_MAX_FUNCTION_BYTES) {
      detail::refuse("`parameters`", "a size of 1 to " + std::to_string(TENON_MAX_FUNCTION_BYTES),
                     std::to_string(bytes));
    }
    return {TENON_VALUE_BYTES(bytes), TENON_NO_DTYPE};
  }
  const tenon_dtype dtype = dtype_of(declared);
  const bool is_unsigned = TENON_DTYPE_CODE(dtype) == TENON_CODE_UINT &&
                           element_bytes(dtype) != 0 && element_bytes(dtype) <= 8;
  if (!is_standard(dtype) && !is_unsigned) {
    detail::refuse("`parameters`", "tenon.Tensor, an integer or float dtype, or a size in bytes",
                   nb::repr(declared).c_str());
  }
  return {TENON_VALUE_BYTES(element_bytes(dtype)), dtype};
}

void store_number(const std::string& argument, nb::handle value, const Slot& slot, void* to) {
  Number number(value);
  if (!number) {  // Such as a tensor of one element.
    number = Number(PyIndex_Check(value.ptr()) != 0 && !is_float(slot.dtype)
                        ? take(PyNumber_Index(value.ptr()))
                        : nb::float_(real_of(argument, value)));
  }
  if (number.dtype() == TENON_F64 && !is_float(slot.dtype))
    refuse_type(argument, "an integer", value);
  number.store(argument, slot.dtype, to);
}

void store_struct(const std::string& argument, nb::handle value, const Slot& slot, void* to) {
  if (PyObject_CheckBuffer(value.ptr()) == 0) refuse_type(argument, "bytes", value);
  const nb::bytes bytes(value);
  if (bytes.size() != slot.kind) {
    detail::refuse(("`" + argument + "`").c_str(), std::to_string(slot.kind) + " bytes",
                   std::to_string(bytes.size()));
  }
  std::memcpy(to, bytes.c_str(), slot.kind);
}

class PyFunction {
 public:
  PyFunction(PyProgram program, const std::string& name, nb::handle parameters)
      : program_(std::move(program)) {
    std::vector<tenon_value_kind> kinds;
    for (const nb::handle declared : parameters) {
      kinds.push_back(slots_.emplace_back(slot_of(declared)).kind);
      if (kinds.size() > TENON_MAX_FUNCTION_PARAMS) break;  // For the core to refuse.
    }
    const nb::object only_reads =
        python_function("tenon._sources", "only_reads")(program_.text, name, slots_.size());
    for (size_t i = 0; i < slots_.size(); ++i) slots_[i].may_write = !nb::cast<bool>(only_reads[i]);
    const WithoutGil unlocked;
    function_ = detail::fetch<tenon_function*>(tenon_program_function, program_.program.get(),
                                               c_text("`name`", name), kinds.data(),
                                               static_cast<uint32_t>(kinds.size()));
  }

  void launch(const nb::args& args, const ShapeLike& grid, const ShapeLike& block,
              uint32_t shared_bytes, bool dependent) const {
    if (args.size() != slots_.size()) {
      throw_python(PyExc_TypeError, "the function takes " + std::to_string(slots_.size()) +
                                        " arguments, and was given " + std::to_string(args.size()));
    }
    tenon_launch_config config = {TENON_SIZED(tenon_launch_config),
                                  .flags = dependent ? uint32_t{TENON_LAUNCH_DEPENDENT} : 0,
                                  .shared_bytes = shared_bytes};
    read_extent("grid", grid, config.grid);
    read_extent("block", block, config.block);
    Operands operands;
    auto** values = operands.room<void*>(slots_.size() + 1);
    for (size_t i = 0; i < slots_.size(); ++i) {
      values[i] = read("argument " + std::to_string(i), args[i], slots_[i], operands);
    }
    const PyStream& stream = operands.stream(program_.device);
    operands.run(false, [&] {
      const WithoutGil unlocked;
      check(tenon_launch(stream.get().get(), function_, &config, values));
    });
  }

 private:
  void* read(const std::string& argument, nb::handle value, const Slot& slot,
             Operands& operands) const {
    if (slot.kind != TENON_VALUE_ADDRESS) {
      void* bytes = operands.room<std::max_align_t>(slot.kind / sizeof(std::max_align_t) + 1);
      (slot.dtype != TENON_NO_DTYPE ? store_number : store_struct)(argument, value, slot, bytes);
      return bytes;
    }
    auto& view = *new (operands.room<tenon_tensor>(1)) tenon_tensor{};
    if (value.is_none()) return &view.address;
    // It is a guess, which only a framework needs: read-only memory is not refused for it.
    const bool is_guests = PyTensor::in(value) == nullptr && Framework::of(value);
    operands.add_tensor(argument, value, slot.may_write && is_guests, view);
    if (view.device != program_.device.get()) {
      detail::refuse(("`" + argument + "`").c_str(), "a tensor on " + program_.device.id(),
                     "one on " + Device(view.device).id());
    }
    return &view.address;
  }

  PyProgram program_;
  std::vector<Slot> slots_;
  tenon_function* function_;
};

}  // namespace

void bind_programs(nb::module_& module) {
  nb::class_<PyFunction>(module, "Function", nb::is_final(), "A kernel of a Program.")
      .def("__call__", &PyFunction::launch, "args"_a, "grid"_a, "block"_a, "shared_bytes"_a = 0,
           "dependent"_a = false,
           nb::sig("def __call__(self, *args: object, grid: tenon.typing.Shape, block: "
                   "tenon.typing.Shape, shared_bytes: int = 0, dependent: bool = False) -> None"),
           "Queues a launch on the current stream. A tensor passes its address, and None a null.");

  nb::class_<PyProgram>(module, "Program", nb::is_final(),
                        "Kernels that are built for one device.\n\n"
                        "`source` is text in the portable dialect, or with `native` in the "
                        "device's own language. Bytes are a binary.")
      .def(
          "__init__",
          [](PyProgram* self, const SourceLike& source, const DeviceLike& device, bool native,
             const Options& options) {
            const Source read(source, native, options);
            const Device on = device_of(device);
            new (self)
                PyProgram{wait_without_gil([&] { return Program(on, read.get()); }), on,
                          nb::isinstance<nb::str>(source) ? nb::object(source) : nb::str("")};
          },
          "source"_a, "device"_a = nb::none(), nb::kw_only(), "native"_a = false,
          "options"_a = nb::tuple())
      .def_static(
          "compile",
          [](const SourceLike& source, const DeviceLike& device, bool native,
             const Options& options) {
            const Source read(source, native, options);
            const Device on = device_of(device);
            std::string binary;
            wait_without_gil([&] {
              check(tenon_program_compile(on.get(), &read.get(), append_to_string, &binary));
            });
            return nb::bytes(binary.data(), binary.size());
          },
          "source"_a, "device"_a = nb::none(), nb::kw_only(), "native"_a = false,
          "options"_a = nb::tuple(), "The binary that the device's compiler makes.")
      .def_prop_ro("device", [](const PyProgram& self) { return self.device; })
      .def(
          "function",
          [](const PyProgram& self, const std::string& name,
             const Hinted<"collections.abc.Iterable[tenon.typing.KernelParameter]">& parameters) {
            return PyFunction(self, name, parameters);
          },
          "name"_a, "parameters"_a,
          "Finds a kernel. Each parameter is tenon.Tensor for an address, a dtype for a number, "
          "or the size of a struct.");
}

}  // namespace tenon::python
