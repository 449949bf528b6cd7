// The plugin's own kernels for the standard operators, on calls from the recipes.
#pragma once

#include "conformance/suite/invocation.hpp"
#include "conformance/suite/recipes.hpp"

namespace tenon::conform {

// A kernel, with a call that it has been seen to take.
struct Specimen {
  const Kernel& kernel;
  std::unique_ptr<optest::Trial> trial;
};

class KernelBench {
 public:
  // Skips the case if the plugin has no kernel for a standard operator.
  KernelBench();

  Device& device() const { return device_; }

  // What became of one call that has finished.
  struct Outcome {
    const Kernel& kernel;
    const optest::Trial& trial;
    const Invocation& invocation;
    bool declined;
  };

  // Gives each kernel the calls of one aspect, and `judge` what came of them. It skips the case if
  // there are none. With `every_dtype` unset, it goes on only until some dtypes have been taken.
  void sweep(Aspect aspect, bool every_dtype,
             const std::function<void(const Outcome&)>& judge) const;

  // Plain calls, and some with host scalars, that each kernel takes. With `few`, those of the first
  // kernels alone.
  std::vector<Specimen> specimens(bool few = false) const;

  // The same call, on other memory. Its host scalars are greater by `turn`, and the elements of its
  // unordered input move on by so many places.
  std::unique_ptr<optest::Trial> twin_of(const optest::Trial& trial, int turn = 0) const;

  // Loads the operands, runs and waits. A failure other than a decline is a breach.
  bool run_to_end(Invocation& invocation, const Kernel& kernel, const optest::Trial& trial) const;

 private:
  bool takes(const Kernel& kernel, const optest::Trial& trial) const;

  Device& device_;
  DeviceStore store_;
  std::vector<std::pair<const Kernel*, const Recipe*>> kernels_;
};

// Whether the kernel took the call. A failure other than a decline is a breach.
bool taken(const Answer& answer, const Kernel& kernel, const optest::Trial& trial);

// Notes a breach for each wrong element of the outputs.
void expect_right_values(const std::string& title, const optest::Trial& trial);

// Prepares, runs and checks each specimen, with these flags added.
void expect_kernels_to_work(const std::string& when, uint32_t flags = 0);

// Whether KernelBench() would go ahead.
bool has_standard_kernels();

}  // namespace tenon::conform
