// A trace that is ready to run: its temporaries have places in one piece of scratch memory.
#pragma once

#include "ops/families/trace.hpp"

namespace tenon::ops::decompositions {

class Sequence {
 public:
  // Drops the steps that no output needs. Declines unless the device takes all the others.
  Sequence(const tenon_call& call, Trace trace);

  // Queues the steps, and allocates nothing on the heap. Any number of threads may call.
  tenon_status run(const tenon_call& call) const noexcept;

 private:
  void drop_unused_steps(size_t temporaries);
  void place_temporaries(const std::vector<uint64_t>& bytes);
  void require_parts(const tenon_call& call) const;

  std::vector<Step> steps_;
  uint64_t scratch_bytes_ = 0;
  bool reports_faults_ = false;
};

}  // namespace tenon::ops::decompositions
