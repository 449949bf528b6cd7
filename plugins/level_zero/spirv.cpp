#include "plugins/level_zero/spirv.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <span>
#include <spirv/unified1/spirv.hpp>
#include <tenon/helpers/guard.hpp>

namespace tenon::level_zero {
namespace {

using Words = std::span<const uint32_t>;

constexpr size_t kHeaderWords = 5;
constexpr uint64_t kLargestValue = uint64_t{1} << 31;  // A larger type has no layout here.

[[noreturn]] void refuse_module(const char* why) {
  throw Error(TENON_INVALID_ARGUMENT, std::string("the SPIR-V module ") + why);
}

// As OpenCL C lays a type out. Its size is 0 if it has no layout.
struct Type {
  uint64_t bytes = 0;
  uint64_t alignment = 1;
  Parameter as_parameter;
};

Type value_type(uint64_t bytes, uint64_t alignment) {
  if (bytes == 0 || bytes > kLargestValue) return {};
  return {bytes, alignment, {Parameter::kValue, bytes}};
}

uint64_t round_up(uint64_t bytes, uint64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

// A module declares each type before its uses, so one pass is enough.
class Reader {
 public:
  void read(uint32_t opcode, Words operands) {
    const auto at = [&](size_t index) {
      if (index >= operands.size()) refuse_module("has an instruction that lacks an operand");
      return operands[index];
    };
    switch (opcode) {
      case spv::OpEntryPoint:
        at(2);
        entries_.emplace(text(operands.subspan(2)), at(1));
        break;
      case spv::OpDecorate:
        if (at(1) == spv::DecorationCPacked) packed_.insert(at(0));
        break;
      case spv::OpConstant:
        constants_[at(1)] = operands.size() > 3 && at(3) != 0 ? UINT32_MAX : at(2);
        break;
      case spv::OpTypeInt:
      case spv::OpTypeFloat: types_[at(0)] = value_type(at(1) / 8, at(1) / 8); break;
      case spv::OpTypeVector: {
        const uint64_t bytes = types_[at(1)].bytes * (at(2) == 3 ? 4 : at(2));
        types_[at(0)] = value_type(bytes, bytes);
        break;
      }
      case spv::OpTypeArray: {
        const Type element = types_[at(1)];
        types_[at(0)] = value_type(element.bytes * constants_[at(2)], element.alignment);
        break;
      }
      case spv::OpTypeStruct: {
        const uint32_t id = at(0);
        types_[id] = struct_type(operands.subspan(1), packed_.contains(id));
        break;
      }
      case spv::OpTypeForwardPointer: types_[at(0)] = pointer_type(at(1), {}); break;
      case spv::OpTypePointer: types_[at(0)] = pointer_type(at(1), types_[at(2)]); break;
      case spv::OpTypeFunction:
        at(1);
        function_types_[at(0)] = operands.subspan(2);
        break;
      case spv::OpFunction:
        functions_[at(1)] = at(3);
        in_function_ = true;
        break;
      case spv::OpFunctionEnd: in_function_ = false; break;
      default: break;
    }
  }

  Signatures finish() {
    if (in_function_) refuse_module("is cut short");
    Signatures signatures;
    for (const auto& [name, id] : entries_) {
      if (!functions_.contains(id)) refuse_module("is cut short: it lacks a kernel that it names");
      const Words types = function_types_[functions_[id]];
      if (types.size() > kMostParameters) refuse_module("has a kernel of too many parameters");
      std::vector<Parameter>& parameters = signatures[name];
      for (const uint32_t type : types) parameters.push_back(types_[type].as_parameter);
    }
    return signatures;
  }

 private:
  static constexpr size_t kMostParameters = 1024;

  static std::string text(Words words) {
    const auto* start = reinterpret_cast<const char*>(words.data());
    return {start, strnlen(start, words.size_bytes())};
  }

  // A struct that is passed by value appears as a pointer to the function's own copy.
  static Type pointer_type(uint32_t storage, const Type& target) {
    Type type = {sizeof(void*), alignof(void*)};
    if (storage == spv::StorageClassCrossWorkgroup || storage == spv::StorageClassUniformConstant) {
      type.as_parameter = {Parameter::kAddress};
    } else if (storage == spv::StorageClassWorkgroup) {
      type.as_parameter = {Parameter::kShared};
    } else if (storage == spv::StorageClassFunction) {
      type.as_parameter = value_type(target.bytes, target.alignment).as_parameter;
    }
    return type;
  }

  Type struct_type(Words members, bool packed) {
    uint64_t bytes = 0;
    uint64_t alignment = 1;
    for (const uint32_t id : members) {
      const Type& member = types_[id];
      if (member.bytes == 0) return {};
      if (!packed) alignment = std::max(alignment, member.alignment);
      bytes = round_up(bytes, packed ? 1 : member.alignment) + member.bytes;
    }
    return value_type(round_up(bytes, alignment), alignment);
  }

  std::map<std::string, uint32_t> entries_;
  std::set<uint32_t> packed_;
  std::map<uint32_t, uint32_t> constants_;
  std::map<uint32_t, Type> types_;
  std::map<uint32_t, Words> function_types_;  // Those of the parameters.
  std::map<uint32_t, uint32_t> functions_;    // The type of each.
  bool in_function_ = false;
};

}  // namespace

bool is_spirv(std::string_view binary) {
  return binary.starts_with(
      {reinterpret_cast<const char*>(&spv::MagicNumber), sizeof(spv::MagicNumber)});
}

Signatures read_signatures(std::string_view spirv) {
  std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));
  if (words.size() <= kHeaderWords || spirv.size() % sizeof(uint32_t) != 0) {
    refuse_module("is cut short");
  }
  std::memcpy(words.data(), spirv.data(), spirv.size());
  Reader reader;
  for (Words rest = Words(words).subspan(kHeaderWords); !rest.empty();) {
    const size_t length = rest[0] >> spv::WordCountShift;
    if (length == 0) refuse_module("has an instruction of no length");
    if (length > rest.size()) refuse_module("is cut short");
    reader.read(rest[0] & spv::OpCodeMask, rest.subspan(1, length - 1));
    rest = rest.subspan(length);
  }
  return reader.finish();
}

}  // namespace tenon::level_zero
