// Ctrl-C while the main thread waits inside Tenon, whichever library has called it.
//
// Python's default handler is sure to raise KeyboardInterrupt, so under it any wait ends with
// TENON_INTERRUPTED, and PyErr_CheckSignals() then raises. A program's own handler may return. So
// it ends only a call that is made again in that case, and otherwise runs once the call is over.
#pragma once

#include "common.hpp"

namespace tenon::python {

// While it lives, this thread is in a call that may be given up and made again.
class RepeatableCall {
 public:
  RepeatableCall() : outer_(std::exchange(innermost_, this)) {}
  ~RepeatableCall() { innermost_ = outer_; }
  RepeatableCall(const RepeatableCall&) = delete;
  RepeatableCall& operator=(const RepeatableCall&) = delete;

  // Whether this thread is in one, which then counts as given up.
  static bool give_up();
  bool given_up() const { return given_up_; }

 private:
  static inline thread_local RepeatableCall* innermost_ = nullptr;
  RepeatableCall* outer_;
  bool given_up_ = false;
};

// Runs the program's own handler of SIGINT, if it has a signal to answer. Throws what it raises.
void run_sigint_handler();

// Gives what `body` returns. It is called again after a handler that has raised nothing.
template <class Body>
auto repeat_if_interrupted(const Body& body) {
  for (;; run_sigint_handler()) {
    RepeatableCall call;
    try {
      return body();
    } catch (const std::exception&) {
      if (!call.given_up()) throw;
    }
  }
}

// The same, without the GIL.
template <class Body>
auto wait_without_gil(const Body& body) {
  return repeat_if_interrupted([&] { return without_gil(body); });
}

// Gives the main thread its check, here and in forked children.
void watch_for_interrupts();

}  // namespace tenon::python
