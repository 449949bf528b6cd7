// The schema of an operator that was defined by a signature.
#pragma once

#include <tenon/tenon.h>

#include <deque>
#include <tenon/helpers/matcher.hpp>

#include "ops/custom/signature.hpp"

namespace tenon::ops::custom {

// What one call makes of a signature's sizes and dtypes.
class Binding {
 public:
  explicit Binding(const Signature& signature);

  // Holds argument `index` against its parameter, or throws. One that is left out binds nothing.
  void match(const tenon_call& call, size_t index);

  // Describes a tensor whose symbols are all bound, and leaves any other alone.
  void infer(const Parameter& parameter, tenon_tensor& tensor) const;

  // By their places in the signature, once every argument has been matched.
  std::vector<int64_t> sizes() const;
  std::vector<tenon_dtype> dtypes() const;

 private:
  const Signature& signature_;
  // Each named size has an entry in both, and uses one.
  std::deque<match::Size> sizes_;
  std::deque<match::Axes> runs_;
  std::deque<match::Dtype> dtypes_;
};

// Refuses an operator that tenon_custom_define() did not make.
const Signature& signature_of(const tenon_schema& schema);

}  // namespace tenon::ops::custom
