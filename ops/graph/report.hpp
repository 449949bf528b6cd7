// A plan as users see it: the stages of a Schedule, gathered into segments.
#pragma once

#include <deque>

#include "ops/graph/stage_call.hpp"

namespace tenon::ops::fusion {

// It owns all that the struct points to.
class Report : public tenon_fusion_plan {
 public:
  // `call` has the fusion's arguments, its device and flags, and nothing else.
  Report(const Graph& graph, const tenon_call& call);
  Report(const Report&) = delete;

 private:
  const char* keep(std::string words) { return texts_.emplace_back(std::move(words)).c_str(); }

  std::deque<tenon_fusion_segment> segments_;
  std::vector<const tenon_fusion_segment*> pointers_;
  std::deque<std::string> texts_;
};

}  // namespace tenon::ops::fusion
