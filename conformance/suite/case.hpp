// How a case is declared, and how it says what it found.
#pragma once

#include <absl/strings/str_cat.h>

#include <functional>
#include <string>
#include <vector>

#include "conformance/reference/samples.hpp"

namespace tenon::conform {

// A plugin's entry point is called once, so the ways of reaching it never share a process.
enum class Route {
  kDirect,  // Its own tables.
  kAlone,   // The case decides, in a process that no other case has used or will use.
  kCore,
};
using enum Route;

struct Case {
  std::string name;  // "Group.Name"
  std::string rule;
  Route route;
  std::function<void()> body;
  // It judges values alone, so other processes may use the device meanwhile.
  bool parallel = false;
  // It uses the whole device, so most faults fail it too. It is listed after the cases that name
  // their cause.
  bool broad = false;
};

// In the order of declaration.
std::vector<Case>& all_cases();

struct CaseOptions {
  const char* rule;
  Route route = kDirect;
  // The rule under which the same body runs again through the core, in the group "Core" + group.
  const char* core_rule = nullptr;
  bool parallel = false;
  bool broad = false;
};
bool declare_case(const char* name, const CaseOptions& options, void (*body)()) noexcept;

// Adds those that there are one of for each operator.
void declare_operator_cases();

// Runs the first case, and those of the others that may share its process, as GoogleTest tests.
// It ends the process at once, as what a plugin does at exit is a matter for the EXIT rules alone.
[[noreturn]] void run_cases(const std::vector<const Case*>& cases);

// ---- For the case that is running. Any thread may call. ----

Route route();
// For a case that runs alone, and has not yet reached the plugin. Its route is direct until then.
void take_core_route();

// Seeded by --seed and the name of the case, so that it is the same when the case runs alone.
optest::Samples& samples();

// Fails the case. After note_breach() it goes on. breach() ends the process, since nothing can be
// released safely with a plugin that has just broken a rule.
void note_breach(const std::string& what, const std::string& expected, const std::string& actual);
[[noreturn]] void breach(const std::string& what, const std::string& expected,
                         const std::string& actual);

inline void expect(bool holds, const std::string& what, const std::string& expected,
                   const std::string& actual) {
  if (!holds) breach(what, expected, actual);
}

// Both end the case, and are for its own thread. No work may be queued.
[[noreturn]] void skip(const std::string& reason);
[[noreturn]] void not_in_flight(const std::string& reason);
// A skip for any thread, at any moment. Work may be queued, so it ends the process.
[[noreturn]] void abandon(const std::string& reason);

// In the protocol's order.
enum class Worker { kVendor, kPortable, kDecomposed, kEmulated, kFallback };
void credit(Worker worker);
// For the grid, whose cells say who does an operator's plain calls, and whether any call failed.
void fill_cell(const std::string& op, optest::Dtype dtype, Worker worker, bool passed);

// Tells the runner what to name if the process now crashes or hangs.
void step(const char* text);

// One step for as long as it lives, in place of all that others would report.
class LongStep {
 public:
  explicit LongStep(const std::string& text);
  ~LongStep();
  LongStep(const LongStep&) = delete;
  LongStep& operator=(const LongStep&) = delete;
};

// Sends a record of conformance/protocol.hpp to the runner.
void send(const std::vector<std::string>& record);

struct ChildOutcome {
  int wait_status = 0;
  std::string output;

  bool succeeded() const { return wait_status == 0; }
  std::string ending() const;  // "exit status 3" or "signal 11 (Segmentation fault)"
};

// Runs `body` in a forked child, and gives what it returns. No driver may have started. If the
// child concludes the case, this process ends too.
ChildOutcome in_child(const std::function<std::string()>& body);

}  // namespace tenon::conform

// TENON_CASE(Stream, RunsInOrder, .rule = "STR-5", .core_rule = "STR-12") { ... }
#define TENON_CASE(Group, Name, ...)                               \
  void Group##Name();                                              \
  [[maybe_unused]] const bool kDeclared##Group##Name =             \
      declare_case(#Group "." #Name, {__VA_ARGS__}, &Group##Name); \
  void Group##Name()
