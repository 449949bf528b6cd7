// What every part of the extension uses: errors, the GIL, and Python values as C++ ones.
//
// The GIL guards all of the extension's own state, so only calls into Tenon are made without it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <string>
#include <string_view>
#include <tenon/ops/call.hpp>
#include <utility>
#include <vector>

namespace tenon::python {

namespace nb = nanobind;
using namespace nb::literals;

// Any Python object, which signatures and stubs show as `Hint`. The function checks it.
template <ops::OpName Hint>
struct Hinted : nb::object {
  static constexpr auto Name = nb::detail::const_name(Hint.text);
  static bool check_(nb::handle /*value*/) { return true; }

  using nb::object::object;
  Hinted(nb::object value) : nb::object(std::move(value)) {}
};

using Anything = Hinted<"typing.Any">;
using ShapeLike = Hinted<"tenon.typing.Shape">;

// Lets other threads run Python while it lives.
class WithoutGil {
 public:
  explicit WithoutGil(bool release = true) : state_(release ? PyEval_SaveThread() : nullptr) {}
  ~WithoutGil() {
    if (state_ != nullptr) restore();
  }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  void restore() const noexcept;

  PyThreadState* state_;
};

// Gives what `body` returns, and has the GIL again before the caller sees that.
template <class Body>
auto without_gil(const Body& body) {
  const WithoutGil unlocked;
  return body();
}

// Makes a whole function run without the GIL.
using Waits = nb::call_guard<WithoutGil>;

// Runs `action` with the GIL, on any thread. Once the interpreter is shutting down it does nothing.
void with_gil(void (*action)(void*), void* argument) noexcept;

// Raises one of Python's own exceptions. A tenon::Error becomes a tenon.Error by itself.
[[noreturn]] void throw_python(PyObject* type, const std::string& message);
[[noreturn]] void refuse_type(std::string_view argument, const char* expected, nb::handle given);

// Takes a result of Python's C API, where null means that an exception is set.
nb::object take(PyObject* result);

// Plugins and paths may bring any bytes.
nb::str to_str(std::string_view text);
// As UTF-8.
std::string string_of(std::string_view argument, nb::handle value);
// Refuses text that C would cut short.
const char* c_text(const char* argument, const std::string& text);

int64_t integer_of(std::string_view argument, nb::handle value);
double real_of(std::string_view argument, nb::handle value);
// From a sequence, or one integer.
std::vector<int64_t> integers_of(std::string_view argument, nb::handle value);
Hinted<"tuple[int, ...]"> to_tuple(Ints values);

// A function of the package's Python half, such as ("tenon._host", "to_list").
nb::object python_function(const char* module, const char* name);

// Starts the runtime, with the plugins of installed wheels, unless that has been done.
void start();

}  // namespace tenon::python
