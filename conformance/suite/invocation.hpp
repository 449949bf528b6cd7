// The plugin's own kernels, listed and called with no core.
#pragma once

#include <tenon/kernel.h>

#include <mutex>

#include "conformance/reference/trial.hpp"
#include "conformance/suite/objects.hpp"

namespace tenon::conform {

struct Kernel {
  tenon_kernel abi;  // Its strings are not kept.
  std::string op;
  std::string name;

  std::string title() const { return "kernel \"" + name + "\" for " + op; }
};

struct KernelList {
  bool offered = false;
  // Those that the chosen device could run, as the plugin's own hook leaves them.
  std::vector<Kernel> kernels;
  std::string list_failure;
  std::string hook_failure;
};
// `list` is called once in a process.
const KernelList& listed_kernels();

// Test tensors in a device's own memory.
class DeviceStore : public optest::Store {
 public:
  explicit DeviceStore(Device& device);

  tenon_device* device() const override { return device_.handle(); }
  std::shared_ptr<void> allocate(uint64_t bytes) const override;

 private:
  void write(void* to, const void* from, uint64_t bytes) const override;
  void read(void* to, const void* from, uint64_t bytes) const override;

  Device& device_;
};

// A kernel's state for one signature, and the services that its runs may ask the host for.
class Invocation {
 public:
  // Calls `prepare`. `flags` are added to those that the core would set.
  Invocation(Device& device, const Kernel& kernel, const optest::Trial& trial, uint32_t flags = 0);
  ~Invocation() { release(); }
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  const Answer& prepared() const { return prepared_; }

  // `trial` has the signature that was prepared. The arguments are overwritten once `run` returns,
  // and so are the host scalars. Several threads may be here.
  Answer run(const optest::Trial& trial, const Stream* stream);

  // Calls `release`, and keeps the scratch memory for the work that is queued.
  void release();

  // Once the work has finished: whether the fault word is as `trial` should leave it, and whether
  // the bytes around the scratch memory are untouched.
  optest::Differences check_services(bool expects_fault) const;

  // For the host table.
  static tenon_status scratch(const tenon_call* call, uint64_t bytes, void** address);
  static tenon_status fault_word(const tenon_call* call, void** word, uint32_t* code);

 private:
  Answer call(const optest::Trial& trial, const Stream* stream, bool runs);

  Device& device_;
  const Kernel& kernel_;
  uint32_t flags_;
  void* state_ = nullptr;
  bool holds_state_ = false;
  Answer prepared_;

  std::mutex mutex_;
  std::vector<Buffer> scratch_;
  std::optional<Buffer> fault_word_;
};

}  // namespace tenon::conform
