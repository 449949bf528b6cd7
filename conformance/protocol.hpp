// How the runner and the suite talk. The suite is a program that loads the plugin, so the plugin
// can crash or hang it. The runner starts it in a process group of its own:
//
//   tenon-conform --fd N --plugin FILE_OR_NAME [--device D] [--seed S] [--quick] MODE
//
// D is an index, or an id such as "acme:1". For a plugin that brings only patches or kernels it is
// the id of the device to try them on. The suite writes records to descriptor N, one on a line.
//
//   --list          `rule` and `case` records. It loads no plugin, and needs no --plugin.
//   --describe      `plugin`, then `device` and `submodule` records if the device opens.
//   --run CASE...   For each case: `start`, any `step`, `work` and `failure`, and then `result`.
//
// One process runs the first case, and as many of the next as may share it. It never goes on after
// a failure. The runner starts another for those that have no result, and fails a case that started
// and has none. Exit status 0 is normal, and 2 is wrong use, with an `error` record.
#pragma once

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <string>
#include <vector>

namespace tenon::conform::protocol {

// The first field says what a record is. Readers pass over kinds and fields that they do not know.
using Record = std::vector<std::string>;

// MESSAGE
inline constexpr const char* kError = "error";
// ID TEXT: "EVT-3", and the rule as docs/plugin-contract.md has it.
inline constexpr const char* kRule = "rule";
// NAME RULE DEADLINE_MS PARALLEL, in the order in which cases are best run. A name has only
// letters, digits, "_" and ".". The deadline counts from `start`, and again from each `step`. The
// last field is 1 if the case may run beside other processes on the device, and otherwise 0.
inline constexpr const char* kCase = "case";
// NAME VERSION PATH STATE REASON, where the state is the loader's: "loaded", "no_device", ...
inline constexpr const char* kPlugin = "plugin";
// ID NAME ARCHITECTURE DRIVER
inline constexpr const char* kDevice = "device";
// NAME STATE: "native", "emulated", "patched" or "absent".
inline constexpr const char* kSubmodule = "submodule";
// NAME
inline constexpr const char* kStart = "start";
// TEXT: what the case is about to do, to be shown if it then crashes or hangs.
inline constexpr const char* kStep = "step";
// OPERATOR DTYPE WORKER OUTCOME: calls of this case, for the grid. A cell may get several.
inline constexpr const char* kWork = "work";
// WHAT EXPECTED ACTUAL: a breach of the case's rule. Each field may have several lines.
inline constexpr const char* kFailure = "failure";
// NAME OUTCOME WORKER REASON. The reason is for the last two outcomes.
inline constexpr const char* kResult = "result";

// Outcomes.
inline constexpr const char* kPassed = "passed";
inline constexpr const char* kFailed = "failed";
inline constexpr const char* kSkipped = "skipped";
// Nothing went wrong, but the work was over too soon for the case to show anything. Not a pass.
inline constexpr const char* kNotInFlight = "not_in_flight";

// Workers. Where several had a part in a case, its result names the last in this list.
inline constexpr const char* kVendor = "vendor";
inline constexpr const char* kPortable = "portable";  // Tenon's kernels, on the vendor's compiler.
inline constexpr const char* kDecomposed = "decomposed";  // Tenon's, in other operators.
inline constexpr const char* kEmulated = "emulated";
inline constexpr const char* kFallback = "fallback";  // The host, in place of the device.

// The suite cuts a longer field short, so no line reaches kMaxLineBytes.
inline constexpr size_t kMaxFieldBytes = 16384;
inline constexpr size_t kMaxLineBytes = 262144;

// Fields are any bytes, and need not be UTF-8. Tabs part them.
inline std::string encode(const Record& record) {
  const auto escape = [](std::string* line, const std::string& field) {
    *line += absl::StrReplaceAll(field.substr(0, kMaxFieldBytes),
                                 {{"\t", "\\t"}, {"\n", "\\n"}, {"\\", "\\\\"}});
  };
  return absl::StrJoin(record, "\t", escape) + '\n';
}

// `line` is without its end. The record has at least one field.
inline Record decode(const std::string& line) {
  Record record = absl::StrSplit(line, '\t');
  for (std::string& field : record) {
    absl::StrReplaceAll({{"\\t", "\t"}, {"\\n", "\n"}, {"\\\\", "\\"}}, &field);
  }
  return record;
}

}  // namespace tenon::conform::protocol
