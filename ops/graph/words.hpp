// A node as a run of integers, which is how a graph travels in a call.
#pragma once

#include "ops/graph/node.hpp"

namespace tenon::ops::fusion {

// Equal nodes have equal words. None of the nodes that can be fused has more than 8 besides its
// sizes and axes, so the largest graph of those fits one list.
std::vector<int64_t> words_of(const Node& node);
static_assert(TENON_FUSION_MAX_NODES * 8 + TENON_FUSION_MAX_AXES <= TENON_MAX_LIST);

// Takes a node off the front of `words`, or refuses them.
Node take_node(std::span<const int64_t>& words);

}  // namespace tenon::ops::fusion
