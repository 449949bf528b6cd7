// The programs that this process has built, by device and source.
#pragma once

#include <tenon/tenon.h>

#include <map>
#include <memory>
#include <mutex>

#include "ops/codegen/step.hpp"

namespace tenon::ops::portable {

class Programs {
 public:
  // Fusions can make any number of programs. So each time that a device has gained `spare` of them,
  // it drops those that nothing uses.
  explicit Programs(size_t spare) : spare_(spare) {}

  static Programs& of_process();

  // The kernel of `step`, which is built unless the device still has it. Any thread may call.
  std::shared_ptr<tenon_function> function_for(tenon_device* device, const Step& step);

 private:
  struct Built;
  struct Shelf {
    std::map<std::string, std::shared_ptr<Built>> by_source;
    size_t gained = 0;
  };

  std::shared_ptr<Built> find_or_add(tenon_device* device, const std::string& text);

  const size_t spare_;
  std::mutex mutex_;
  std::map<tenon_device*, Shelf> shelves_;
};

}  // namespace tenon::ops::portable
