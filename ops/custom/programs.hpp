// One source or binary of a user's, and the programs that have been built from it.
#pragma once

#include <tenon/tenon.h>

#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "ops/custom/signature.hpp"

namespace tenon::ops::custom {

class Programs {
 public:
  // Copies the source. The function's parameters are those of tenon_custom_implementation.
  Programs(const Signature& signature, const tenon_program_source* source, std::string function,
           bool reports_faults);

  tenon_program_format format() const { return source_.format; }

  // Builds it on first use. `dtypes` has one entry for each variable of the signature.
  tenon_function* function(tenon_device* device, const std::vector<tenon_dtype>& dtypes);

 private:
  struct Built {
    std::mutex building;  // Its own, so that a slow build holds up no other device.
    tenon_function* function = nullptr;
  };

  tenon_function* build(tenon_device* device, const std::vector<tenon_dtype>& dtypes) const;

  const Signature& signature_;
  tenon_program_source source_;  // But for its pointers, which the next two replace.
  std::string data_;
  std::vector<std::string> options_;
  std::string function_;
  std::vector<tenon_value_kind> kinds_;

  std::mutex mutex_;
  std::map<std::pair<tenon_device*, std::vector<tenon_dtype>>, Built> built_;
};

}  // namespace tenon::ops::custom
