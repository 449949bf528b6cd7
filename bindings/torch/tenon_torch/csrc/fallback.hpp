// Running an operator on the CPU, on copies of its tensors.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <map>
#include <string>

namespace tenon::bridge {

// "allow", "warn" or "error", as for TENON_FALLBACK.
void set_fallback_policy(std::string policy);

// Call the first before the work, which the policy or the thread's call options may forbid, and
// the second once it is done.
void permit_fallback(const std::string& name, const std::string& reason);
void count_fallback(const std::string& name, const std::string& reason);

// By operator, over all its overloads.
std::map<std::string, int64_t> fallback_counts();

// What the CPU changes or resizes is carried back, and a result that is an argument, or a view of
// one, is so on the device too.
void run_on_cpu(const c10::OperatorHandle& op, c10::Stack& stack, const std::string& reason);

}  // namespace tenon::bridge
