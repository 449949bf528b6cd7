// What the entry points of tenon/fusion.h share.
#pragma once

#include <tenon/cpp/op.hpp>

#include "ops/graph/known_outputs.hpp"

struct tenon_fusion {
  tenon::ops::fusion::Graph graph;
  mutable tenon::ops::fusion::KnownOutputs known_outputs;
};

namespace tenon::ops::fusion {

template <class T>
T& non_null(T* pointer, const char* argument) {
  if (pointer == nullptr) detail::refuse(argument, "a pointer", "null");
  return *pointer;
}

inline std::vector<int64_t> list_of(const int64_t* entries, uint32_t count, const char* argument,
                                    uint32_t most = TENON_MAX_RANK) {
  if (count > most) {
    detail::refuse(argument, "at most " + std::to_string(most) + " entries", std::to_string(count));
  }
  if (count != 0) non_null(entries, argument);
  return {entries, entries + count};
}

// Adds the node that `make` gives. Messages begin with `prefix`.
template <class Make>
tenon_status define(const char* prefix, tenon_fusion* fusion, tenon_fusion_value* value,
                    const Make& make) {
  return guard(tenon_fail, [&] {
    try {
      Graph& graph = non_null(fusion, "`fusion`").graph;
      tenon_fusion_value& result = non_null(value, "the result");
      result = graph.add(make(graph));
    } catch (const Error& error) {
      throw Error(error.status(), std::string("fusion: ") + prefix + error.what());
    }
  });
}

}  // namespace tenon::ops::fusion
