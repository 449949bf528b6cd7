// The operators and their kernels. Nothing here is ever destroyed.
#pragma once

#include <tenon/tenon.h>

#include <atomic>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "core/src/device/device.hpp"
#include "core/src/registry/defaults.hpp"

namespace tenon::core {

struct Kernel {
  tenon_kernel abi;  // Its strings point into the fields below.
  std::string op;
  std::string name;
  std::string device_type;  // Empty: any.
  std::string source;       // The plugin or library that brought it, or "application".
  const Driver* owner;      // Null for the application's.
  const Device* only;       // Set for a kernel from a device's own table.
};

// A schema that owns its strings, parameters and defaults.
struct Schema {
  tenon_schema abi;
  std::vector<tenon_param> params;
  std::deque<std::string> strings;
  std::unique_ptr<const Defaults> defaults;
};

// Exists from the first mention of its name and version, and has a handle once it has a schema.
class Op {
 public:
  Op(std::string name, uint32_t version, uint32_t code)
      : name_(std::move(name)), version_(version), code_(code) {}

  const std::string& name() const { return name_; }
  uint32_t version() const { return version_; }
  // What its kernels store in a fault word.
  uint32_t fault_code() const { return code_; }
  const tenon_schema& schema() const { return schema_->abi; }
  const Defaults& defaults() const { return *schema_->defaults; }
  tenon_op* handle() const { return handle_; }

  // Changes whenever a kernel is added, so that remembered choices can be dropped.
  uint64_t revision() const { return revision_.load(std::memory_order_acquire); }
  // Those for the device, in the order to try them, as they were registered.
  std::vector<const Kernel*> kernels_for(const Device& device) const;

  // How often it has run on the host in place of `device`.
  std::atomic<uint64_t>& fallbacks(const Device& device);
  std::atomic<bool> warned_of_fallback{false};

 private:
  friend class Registry;

  const std::string name_;
  const uint32_t version_;
  const uint32_t code_;
  std::atomic<uint64_t> revision_{0};
  std::atomic<tenon_op*> handle_{nullptr};
  std::unique_ptr<const Schema> schema_;
  // Under table_mutex().
  std::vector<std::unique_ptr<const Kernel>> kernels_;
  std::deque<std::pair<const Device*, std::atomic<uint64_t>>> fallbacks_;
};

Op& register_schema(const tenon_schema* schema);
void register_kernel(const tenon_kernel* kernel);

// Registers all that a plugin's table lists, or else nothing, and gives the table the reason.
// `device` is null for the plugin's own table.
void register_plugin_kernels(loader::KernelsTable& table, const Driver& driver,
                             const Device* device);

// Of every operator, as they were registered.
std::vector<const Kernel*> all_kernels_for(const Device& device);

// Makes every operator choose its kernels again.
void forget_kernel_choices();

// Those that have a schema, by name and version.
std::vector<Op*> defined_ops();
// Version 0 is the newest. Null if there is none.
Op* find_op(const std::string& name, uint32_t version);
// Says that there is none, and the likely cause.
[[noreturn]] void throw_no_op(const std::string& name, uint32_t version);

// What the kernels of that name were registered for: "version 1 on cuda, version 2 on host".
std::string kernel_targets(const Op& op);

}  // namespace tenon::core
