// Calls that between them reach each branch of each portable kernel on a small GPU, and a way to
// have them planned for a device other than the one that they run on.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "conformance/reference/call.hpp"
#include "conformance/reference/samples.hpp"
#include "ops/codegen/plan.hpp"

namespace tenon::optest {

struct Case {
  const char* name;
  const char* op;
  Args (*args)(Samples&);
};

const std::vector<Case>& cases();
const Case& find_case(std::string_view name);
std::string case_name(const ::testing::TestParamInfo<Case>& info);

// With two compute units, so that a small call already counts as plenty of work.
tenon_device_info small_gpu();

// What to do with a plan. TENON_DECLINED leaves the call to the device's own kernels.
using Visitor = std::function<tenon_status(const tenon_call&, const ops::portable::Plan&)>;

// Makes the call on `device`, plans it for `pretended`, and hands the plan to `visitor`. Returns
// what is wrong with the result, or why planning failed.
std::string run_as(const char* device, const tenon_device_info& pretended, const Case& call,
                   const Visitor& visitor);

// The source of each launch that `pretended` would make for the call.
std::vector<std::string> sources(const tenon_device_info& pretended, const Case& call);

}  // namespace tenon::optest
