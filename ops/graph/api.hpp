// What the entry points of tenon/fusion.h share.
#pragma once

#include <tenon/cpp/views.hpp>

#include "ops/graph/graph.hpp"

struct tenon_fusion {
  tenon::ops::fusion::Graph graph;
};

namespace tenon::ops::fusion {

template <class T>
T& non_null(T* pointer, const char* argument) {
  if (pointer == nullptr) detail::refuse(argument, "a pointer", "null");
  return *pointer;
}

}  // namespace tenon::ops::fusion
