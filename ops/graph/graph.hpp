// A fusion as it was defined: nodes with dtypes and ranks, and no sizes yet.
#pragma once

#include <span>

#include "ops/graph/node.hpp"

namespace tenon::ops::fusion {

class Graph {
 public:
  Graph() = default;
  // From words(). Each node must be well formed. What an operator's rule says of it is left to
  // infer_shapes().
  explicit Graph(std::span<const int64_t> words);

  // Checks a node, works out its dtype and rank, and returns its number. An operator's node that
  // comes with a dtype must have that one.
  int32_t add(Node node);

  const std::vector<Node>& nodes() const { return nodes_; }
  // Refuses a number that is not a tensor's, as `argument`.
  const Node& value(int32_t number, const char* argument) const;
  size_t count(NodeKind kind) const;
  bool is_random() const;

  // The dtypes of a pointwise node, under these TENON_CALL_* flags.
  PointwiseDtypes dtypes_of(const Node& node, uint32_t call_flags = 0) const;

  // The operands that a node casts without being asked to, and the dtype that they become.
  std::pair<std::span<const int32_t>, tenon_dtype> implicit_casts(const Node& node) const;

  // The whole graph as the attribute of a call. So a plan belongs to no fusion, and one that is
  // queued, captured or sent to the host cannot outlive anything.
  std::span<const int64_t> words() const { return words_; }

 private:
  // All that needs no operator's rule.
  void complete(Node& node) const;
  void check_shape(const Node& node) const;
  void complete_call(Node& node) const;
  void check_constants(const Node& node) const;

  std::vector<Node> nodes_;
  std::vector<int64_t> words_;
  size_t axes_ = 0;
};

// Counts `axes` from the front, and refuses them unless they are distinct axes of that rank.
void normalize_axes(std::span<int64_t> axes, uint32_t rank);

// Refuses an argument that is of the wrong kind for `param`. A tensor is one of kind TENSOR.
void check_kind(const Operator& op, const tenon_param& param, tenon_arg_kind given);

}  // namespace tenon::ops::fusion
