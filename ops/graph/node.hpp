// One node of a graph: an input, a size, a constant, a view, a call of an operator or an output.
#pragma once

#include <tenon/fusion.h>

#include <array>
#include <string_view>
#include <vector>

#include "ops/codegen/expression.hpp"
#include "ops/families/entries.hpp"

namespace tenon::ops::fusion {

using portable::Reducer;

// By Reducer.
inline constexpr std::array<std::string_view, 5> kReducers = {"sum", "mean", "max", "min",
                                                              "argmax"};

// What the planner can make of an operator.
enum class Role : uint8_t {
  kNone,    // It cannot be a node.
  kOpaque,  // It is called as it is.
  kPointwise,
  kReduce,
  kMatmul,
  // For the rest, the node says what dtype and shape the result has.
  kCast,
  kFill,
  kRandom,
};

struct Operator {
  bool infers_result() const { return role != Role::kNone && role < Role::kCast; }
  // Those after `out`.
  std::span<const tenon_param> params() const { return schema->params.subspan(1); }

  std::string_view name;
  const catalog::Schema* schema;
  Role role;
  const catalog::Pointwise* pointwise;
};

// Every standard operator.
std::span<const Operator> operators();

// Of a parameter after `out`. The only one that a node may write is the state of random values.
constexpr bool is_state(const tenon_param& param) { return (param.flags & TENON_PARAM_OUT) != 0; }

// A tenon_arg that owns its list. One of kind TENSOR only marks the place of a tensor.
struct Argument {
  Argument(tenon_arg_kind its_kind, std::vector<int64_t> its_words)
      : kind(its_kind), words(std::move(its_words)) {}
  Argument(const tenon_arg& arg);
  // It borrows the list.
  tenon_arg get() const;

  tenon_arg_kind kind;
  std::vector<int64_t> words;  // The list, the bits of a number or a dtype, or text and its length.
};
inline constexpr tenon_arg kOperand = {TENON_ARG_TENSOR};

enum class NodeKind : uint8_t {
  kInput,      // shape, and op kAsNumber if it is promoted as one
  kSizeInput,  //
  kSizeOf,     // operand, one axis
  kConstant,   // its element as an INT attribute
  kView,      // operand, rank, the axis that each of its axes becomes, and a shape if it broadcasts
  kOperator,  // op, operands, attributes, and a shape for a fill or random values
  kOutput,    // operand
};

inline constexpr uint16_t kAsNumber = 1;

// The part of a node that has a fixed size. It has no padding, so equal nodes have equal bytes.
struct NodeHead {
  NodeKind kind = NodeKind::kInput;
  uint8_t rank = 0;
  uint16_t op = 0;  // A place among operators().
  tenon_dtype dtype = TENON_NO_DTYPE;
};

struct Node : NodeHead {
  const Operator& callee() const { return operators()[op]; }
  Role role() const { return kind == NodeKind::kOperator ? callee().role : Role::kNone; }
  std::string_view name() const;
  Reducer reducer() const;
  bool adds_up() const { return name() == "sum" || name() == "mean"; }
  // Whether it is promoted as a host scalar.
  bool is_number() const {
    return kind == NodeKind::kConstant || (kind == NodeKind::kInput && op == kAsNumber);
  }
  // Of a constant.
  const int64_t& element() const { return attributes[0].words[0]; }

  // An operator has one for each tensor after `out`. One that is left out is TENON_FUSION_NONE, and
  // so is the state of random values.
  std::vector<int32_t> operands;
  std::vector<tenon_fusion_size> shape;
  std::vector<int64_t> axes;  // Counted from the front, once the node is in a graph.
  std::vector<Argument> attributes;
};

// The symbol of a size node, and the way back.
constexpr tenon_fusion_size symbol_of(int64_t node) { return -2 - node; }
constexpr int64_t node_of(tenon_fusion_size symbol) { return -2 - symbol; }

}  // namespace tenon::ops::fusion
