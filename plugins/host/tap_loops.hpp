// Loops that make each of some lines of floats from a few others, lane by lane.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::host {

// A line that takes part in a result.
struct Tap {
  int64_t line;
  float weight;   // For a sum.
  int32_t place;  // For a maximum's place.
};

// Result i is made from the taps from begins[i] to before begins[i + 1].
struct TappedLines {
  std::span<const int32_t> begins;
  const Tap* taps;
  int64_t lanes;
  const float* in;
  int64_t in_pitch;
  float* out;
  int64_t out_pitch;
  // A mean is a sum, divided by that of its lane times that of its result.
  const float *lane_counts, *result_counts;
  // The place of an element is its tap's, plus its own if there are `in_places`. These two are laid
  // out as `in` and `out` are.
  const int32_t* in_places;
  int32_t* out_places;
};

struct TapLoops {
  using Loop = void (*)(const TappedLines& lines);
  Loop sums, means;
  Loop maxima;        // A NaN stays.
  Loop place_maxima;  // With the place of the last NaN, or else of the first maximum.
};

}  // namespace tenon::host
