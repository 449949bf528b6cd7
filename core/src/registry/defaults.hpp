// What a schema's parameters are when a caller leaves them out.
#pragma once

#include <tenon/kernel.h>

#include <deque>
#include <span>
#include <string>
#include <vector>

namespace tenon::core {

// A checked copy of tenon_schema::defaults.
class Defaults {
 public:
  // `given` is null, or has an entry for each of `params`, which have been checked.
  Defaults(std::span<const tenon_param> params, const tenon_arg* given);
  Defaults(const Defaults&) = delete;

  // As the schema states them, or null.
  const tenon_arg* stated() const { return stated_.empty() ? nullptr : stated_.data(); }

  // Both take an entry for each parameter. The first says whether the second would change any. What
  // a default points to lives as long as this object.
  bool apply_to(std::span<const tenon_arg> args) const;
  void supply(std::span<tenon_arg> args) const;

 private:
  void own(tenon_arg& arg);
  tenon_arg host_scalar(tenon_arg& number);

  std::vector<tenon_arg> stated_;
  std::vector<tenon_arg> supplied_;  // As kernels see them: a number is a host scalar.
  size_t first_input_;               // The tensor that TENON_EVERY_AXIS is about.
  std::deque<std::vector<int64_t>> lists_;
  std::deque<std::string> texts_;
  std::deque<tenon_tensor> scalars_;
};

}  // namespace tenon::core
