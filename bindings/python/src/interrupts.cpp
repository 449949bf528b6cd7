#include "interrupts.hpp"

#include <chrono>
#include <csignal>
#include <future>
#include <thread>

// Takes a SIGINT that Python has caught and not yet handled. Unlike PyOS_InterruptOccurred() it
// needs no GIL. Every Python exports it for its readline module, but from a private header.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" PyAPI_FUNC(int) _PyOS_InterruptOccurred(PyThreadState* thread);

namespace tenon::python {
namespace {

enum class Handler { kUnknown, kDefault, kOwn };

// Whoever has the GIL may be waiting for a lock that the check's caller holds.
constexpr std::chrono::milliseconds kWaitForGil{200};

// A SIGINT has been taken from Python for the program's own handler. Only the main thread uses it.
bool handler_is_due = false;

// It is the C half of `signal`, so no bytecode runs, and with that no handler.
nb::handle signal_module;

nb::object sigint_handler() { return signal_module.attr("getsignal")(SIGINT); }

Handler handler_in_force() noexcept {
  try {
    const nb::object standard = signal_module.attr("default_int_handler");
    return sigint_handler().is(standard) ? Handler::kDefault : Handler::kOwn;
  } catch (const std::exception&) {
    return Handler::kUnknown;
  }
}

// Only the main thread can change the handler, so the answer holds until its call returns.
Handler ask_for_handler(const PyThreadState* thread) noexcept {
  const bool has_gil = _PyThreadState_UncheckedGet() == thread;
  if (has_gil) return handler_in_force();
  using Answer = std::promise<Handler>;
  try {
    Answer promised;
    std::future<Handler> answer = promised.get_future();
    std::thread([promised = std::move(promised)]() mutable {
      with_gil([](void* to) { static_cast<Answer*>(to)->set_value(handler_in_force()); },
               &promised);
    }).detach();
    if (answer.wait_for(kWaitForGil) == std::future_status::ready) return answer.get();
    return Handler::kUnknown;
  } catch (const std::exception&) {
    return Handler::kUnknown;
  }
}

int run_handler_between_bytecodes(void* /*context*/) {
  try {
    run_sigint_handler();
    return 0;
  } catch (nb::python_error& error) {
    error.restore();
    return -1;
  }
}

uint32_t should_end_wait(void* /*context*/) {
  PyThreadState* thread = Py_IsInitialized() != 0 ? PyGILState_GetThisThreadState() : nullptr;
  if (thread == nullptr || _PyOS_InterruptOccurred(thread) == 0) return 0;
  const Handler handler = ask_for_handler(thread);
  // Giving the signal back writes to Python's wakeup file again, and asyncio would then call what
  // add_signal_handler() was given twice.
  if (handler == Handler::kOwn && Py_AddPendingCall(run_handler_between_bytecodes, nullptr) == 0) {
    handler_is_due = true;
    return RepeatableCall::give_up();
  }
  PyErr_SetInterruptEx(SIGINT);
  return handler == Handler::kDefault;
}

int watch_this_thread(void* /*context*/) {
  tenon_interrupt_set_check(should_end_wait, nullptr);
  return 0;
}

}  // namespace

bool RepeatableCall::give_up() {
  if (innermost_ != nullptr) innermost_->given_up_ = true;
  return innermost_ != nullptr;
}

void run_sigint_handler() {
  if (!std::exchange(handler_is_due, false)) return;
  const nb::object handler = sigint_handler();
  const nb::handle frame(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  if (PyCallable_Check(handler.ptr()) != 0) handler(SIGINT, frame ? frame : nb::none());
}

void watch_for_interrupts() {
  signal_module = nb::module_::import_("_signal").release();
  // Python runs it on the main thread, whichever this is.
  if (Py_AddPendingCall(watch_this_thread, nullptr) != 0) watch_this_thread(nullptr);
  // The thread that forks is the child's main thread.
  python_function("os", "register_at_fork")("after_in_child"_a = nb::cpp_function([] {
                                              handler_is_due = false;
                                              watch_this_thread(nullptr);
                                            }));
}

}  // namespace tenon::python
