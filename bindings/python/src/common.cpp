#include "common.hpp"

#include <unistd.h>

namespace tenon::python {
namespace {

// During shutdown Python ends a daemon thread that asks for the GIL, by unwinding its stack. That
// would abort the process here, so the thread sleeps until the process has gone.
[[noreturn]] void park_thread() {
  while (true) pause();
}

}  // namespace

void WithoutGil::restore() const noexcept {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    park_thread();
  }
}

void with_gil(void (*action)(void*), void* argument) noexcept {
  if (Py_IsInitialized() == 0) return;
  try {
    const PyGILState_STATE state = PyGILState_Ensure();
    action(argument);
    PyGILState_Release(state);
  } catch (...) {
    park_thread();
  }
}

void throw_python(PyObject* type, const std::string& message) {
  PyErr_SetObject(type, to_str(message).ptr());
  throw nb::python_error();
}

void refuse_type(std::string_view argument, const char* expected, nb::handle given) {
  throw_python(PyExc_TypeError, "`" + std::string(argument) + "`: expected " + expected +
                                    ", given " + nb::inst_name(given).c_str());
}

nb::object take(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::str to_str(std::string_view text) {
  return nb::borrow<nb::str>(take(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace")));
}

std::string string_of(std::string_view argument, nb::handle value) {
  if (!nb::isinstance<nb::str>(value)) refuse_type(argument, "a string", value);
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

const char* c_text(const char* argument, const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    detail::refuse(argument, "text with no null character", "some with one");
  }
  return text.c_str();
}

int64_t integer_of(std::string_view argument, nb::handle value) {
  if (PyIndex_Check(value.ptr()) == 0) refuse_type(argument, "an integer", value);
  int overflow = 0;
  const int64_t result = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow != 0) {
    throw_python(PyExc_OverflowError,
                 "`" + std::string(argument) + "`: expected an integer that fits in int64");
  }
  if (result == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return result;
}

double real_of(std::string_view argument, nb::handle value) {
  const double real = PyFloat_AsDouble(value.ptr());
  if (real != -1 || PyErr_Occurred() == nullptr) return real;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  refuse_type(argument, "a number", value);
}

std::vector<int64_t> integers_of(std::string_view argument, nb::handle value) {
  if (PySequence_Check(value.ptr()) == 0) return {integer_of(argument, value)};
  const size_t count = nb::len(value);
  if (count > TENON_MAX_LIST) {
    detail::refuse(("`" + std::string(argument) + "`").c_str(),
                   "at most " + std::to_string(TENON_MAX_LIST) + " integers",
                   std::to_string(count));
  }
  std::vector<int64_t> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = integer_of(argument, nb::object(value[i]));
  return values;
}

Hinted<"tuple[int, ...]"> to_tuple(Ints values) {
  nb::list list;
  for (const int64_t value : values) list.append(value);
  return nb::object(nb::tuple(list));
}

nb::object python_function(const char* module, const char* name) {
  return nb::module_::import_(module).attr(name);
}

void start() {
  static bool started = false;
  if (started) return;
  python_function("tenon._runtime", "init")();
  started = true;
}

}  // namespace tenon::python
