#include "ops/graph/words.hpp"

#include <tenon/cpp/views.hpp>

#include <bit>
#include <type_traits>

namespace tenon::ops::fusion {
namespace {

static_assert(std::has_unique_object_representations_v<NodeHead>);

// The word after the head, and the one before each attribute's own.
struct Counts {
  uint16_t operands, shape, axes, attributes;
};
struct AttributeHead {
  tenon_arg_kind kind;
  uint32_t words;
};

}  // namespace

std::vector<int64_t> words_of(const Node& node) {
  const auto count = [](const auto& list) { return static_cast<uint16_t>(list.size()); };
  const Counts counts = {count(node.operands), count(node.shape), count(node.axes),
                         count(node.attributes)};
  std::vector words = {std::bit_cast<int64_t>(static_cast<const NodeHead&>(node)),
                       std::bit_cast<int64_t>(counts)};
  const auto put = [&](const auto& list) { words.insert(words.end(), list.begin(), list.end()); };
  put(node.operands);
  put(node.shape);
  put(node.axes);
  for (const Argument& attribute : node.attributes) {
    words.push_back(std::bit_cast<int64_t>(AttributeHead{attribute.kind, count(attribute.words)}));
    put(attribute.words);
  }
  return words;
}

Node take_node(std::span<const int64_t>& words) {
  const auto take = [&](size_t count) {
    if (count > words.size()) detail::refuse("`graph`", "whole nodes", "one that is cut short");
    return std::exchange(words, words.subspan(count)).first(count);
  };
  const auto take_into = [&](auto& list, size_t count) {
    const std::span<const int64_t> taken = take(count);
    list.assign(taken.begin(), taken.end());
  };
  Node node{std::bit_cast<NodeHead>(take(1)[0])};
  const auto counts = std::bit_cast<Counts>(take(1)[0]);
  take_into(node.operands, counts.operands);
  take_into(node.shape, counts.shape);
  take_into(node.axes, counts.axes);
  node.attributes.reserve(counts.attributes);
  for (uint16_t i = 0; i < counts.attributes; ++i) {
    const auto [kind, count] = std::bit_cast<AttributeHead>(take(1)[0]);
    const uint32_t least = kind == TENON_ARG_INTS || kind == TENON_ARG_NONE ? 0 : 1;
    const auto own = take(std::max(count, least));
    node.attributes.emplace_back(kind, std::vector(own.begin(), own.end()));
  }
  return node;
}

}  // namespace tenon::ops::fusion
