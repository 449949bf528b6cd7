// Programs: building source through the disk cache, and finding the functions in it.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/src/device/device.hpp"

namespace tenon::core {

inline uint32_t bytes_of(tenon_value_kind kind) {
  return kind == TENON_VALUE_ADDRESS ? sizeof(void*) : kind;
}

struct Function {
  Program& program;
  std::string name;
  std::vector<tenon_value_kind> kinds;
  void* native = nullptr;
  uint32_t max_block_threads = 0;
  tenon_function* handle = nullptr;
};

class Program : public std::enable_shared_from_this<Program> {
 public:
  // What it loads is also left in `binary`, unless that is null.
  Program(Device& device, const tenon_program_source* source, std::string* binary = nullptr);
  // The module is unloaded once every stream of the device has passed this point.
  ~Program();

  Device& device() const { return device_; }

  // The same name and kinds give the same function.
  tenon_function* function(const char* name, const tenon_value_kind* kinds, uint32_t count);

  // Ends its functions' handles.
  void close();

 private:
  // Loads it too, and returns the binary.
  std::string build(const tenon_program_source& source);

  Device& device_;
  void* module_ = nullptr;
  std::mutex mutex_;
  std::shared_ptr<std::deque<Function>> functions_ = std::make_shared<std::deque<Function>>();
};

// Throws unless the device has a compiler.
const loader::CompilerTable& compiler_of(const Device& device);
// Throws unless it has a prelude too.
uint32_t dialect_of(const Device& device);

}  // namespace tenon::core
