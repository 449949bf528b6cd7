#pragma once

#include <chrono>

namespace tenon::bench {

// The mean time of `count` calls of `work`.
template <class Work>
double seconds_each(int count, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
}

}  // namespace tenon::bench
