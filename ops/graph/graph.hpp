// A fusion as it was defined: nodes with dtypes and ranks, and no sizes yet.
#pragma once

#include <tenon/fusion.h>
#include <tenon/helpers/pointwise.hpp>

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/codegen/expression.hpp"

namespace tenon::ops::fusion {

using portable::Reducer;

struct Function {
  std::string_view name;
  PointwiseRule rule;
  uint32_t arity;
};

#define TENON_UNARY_FUNCTION(name, rule) Function{#name, PointwiseRule::rule, 1},
#define TENON_BINARY_FUNCTION(name, rule) Function{#name, PointwiseRule::rule, 2},
inline constexpr std::array kFunctions = {
    Function{"where", PointwiseRule::ANY, 3}, Function{"clamp", PointwiseRule::NUMBER, 3},
    TENON_UNARY_OPERATORS(TENON_UNARY_FUNCTION) TENON_BINARY_OPERATORS(TENON_BINARY_FUNCTION)};
#undef TENON_UNARY_FUNCTION
#undef TENON_BINARY_FUNCTION

// Its place in kFunctions, or the end.
constexpr uint8_t function_number(std::string_view name) {
  return static_cast<uint8_t>(std::ranges::find(kFunctions, name, &Function::name) -
                              kFunctions.begin());
}

// By Reducer, and by the `op` of a random node.
inline constexpr std::array<std::string_view, 5> kReducers = {"sum", "mean", "max", "min",
                                                              "argmax"};
inline constexpr std::array<std::string_view, 2> kDistributions = {"uniform", "normal"};

inline constexpr uint8_t kAsNumber = 1;

enum class NodeKind : uint8_t {
  kInput,      // shape, and op kAsNumber if it is promoted as one
  kSizeInput,  //
  kSizeOf,     // operand, one axis
  kConstant,   // bits[0]
  kFull,       // operand, shape
  kRandom,     // op, shape, two doubles in bits
  kView,  // operand, rank, the axis that each of its axes becomes, and a shape if it broadcasts
  kCast,  // operand
  kPointwise,  // op, operands
  kReduce,     // op, operand, axes, keep_dims
  kMatmul,     // operands
  kOutput,     // operand
};

// The part of a node that has a fixed size. It has no padding, so equal nodes have equal bytes.
struct NodeHead {
  NodeKind kind = NodeKind::kInput;
  uint8_t op = 0;
  uint8_t keep_dims = 0;
  uint8_t rank = 0;
  tenon_dtype dtype = TENON_NO_DTYPE;
  std::array<int32_t, 3> operands = {TENON_FUSION_NONE, TENON_FUSION_NONE, TENON_FUSION_NONE};
  uint16_t shape_count = 0;
  uint16_t axis_count = 0;
  std::array<uint64_t, 2> bits{};
};

struct Node : NodeHead {
  std::string_view name() const;
  Reducer reducer() const { return static_cast<Reducer>(op); }
  bool adds_up() const { return name() == "sum" || name() == "mean"; }

  std::vector<tenon_fusion_size> shape;
  std::vector<int64_t> axes;  // Counted from the front, once the node is in a graph.
};

// The symbol of a size node, and the way back.
constexpr tenon_fusion_size symbol_of(int64_t node) { return -2 - node; }
constexpr int64_t node_of(tenon_fusion_size symbol) { return -2 - symbol; }

class Graph {
 public:
  Graph() = default;
  // From words(). They are checked like any other definition.
  explicit Graph(std::span<const int64_t> words);

  // Checks a node, works out its dtype and rank, and returns its number.
  int32_t add(Node node);

  const std::vector<Node>& nodes() const { return nodes_; }
  // Refuses a number that is not a tensor's, as `argument`.
  const Node& value(int32_t number, const char* argument) const;
  size_t count(NodeKind kind) const;

  // The dtypes of a pointwise node, under these TENON_CALL_* flags.
  PointwiseDtypes dtypes_of(const Node& node, uint32_t call_flags = 0) const;

  // The operands that a node casts without being asked to, and the dtype that they become.
  std::pair<std::span<const int32_t>, tenon_dtype> implicit_casts(const Node& node) const;

  // The whole graph as the attribute of a call. So a plan belongs to no fusion, and one that is
  // queued, captured or sent to the host cannot outlive anything.
  std::span<const int64_t> words() const { return words_; }

 private:
  void complete(Node& node) const;
  void check_constants(const Node& node) const;
  void check_shape(Node& node) const;
  void complete_view(Node& node) const;
  void complete_pointwise(Node& node) const;
  void complete_reduce(Node& node) const;
  void complete_matmul(Node& node) const;

  std::vector<Node> nodes_;
  std::vector<int64_t> words_;
  size_t axes_ = 0;
};

// Counts `axes` from the front, and refuses them unless they are distinct axes of that rank.
void normalize_axes(std::span<int64_t> axes, uint32_t rank);

}  // namespace tenon::ops::fusion
