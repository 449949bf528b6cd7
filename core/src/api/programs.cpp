// The entry points of tenon/core/program.h.
#include "core/src/api/entry.hpp"
#include "core/src/program/launch.hpp"

using namespace tenon::core;

tenon_status tenon_device_language(tenon_device* device, const char** language) {
  return api([&] { result(language, "language") = compiler_of(device_of(device)).abi.language; });
}

tenon_status tenon_device_dialect(tenon_device* device, uint32_t* version) {
  return api([&] { result(version, "version") = dialect_of(device_of(device)); });
}

tenon_status tenon_program_create(tenon_device* device, const tenon_program_source* source,
                                  tenon_program** program) {
  return api([&] {
    tenon_program*& out = result(program, "program");
    out = make_handle<tenon_program>(std::make_shared<Program>(device_of(device), source));
  });
}

tenon_status tenon_program_compile(tenon_device* device, const tenon_program_source* source,
                                   tenon_write_fn write, void* context) {
  return api([&] {
    non_null(write, "write");
    std::string binary;
    const Program loaded(device_of(device), source, &binary);
    write_text(binary, write, context);
  });
}

tenon_status tenon_device_set_dependent_launch(tenon_device* device, uint32_t enabled) {
  return api([&] { device_of(device).dependent_launch = enabled != 0; });
}

tenon_status tenon_device_dependent_launch(tenon_device* device, uint32_t* enabled) {
  return api([&] { result(enabled, "enabled") = device_of(device).dependent_launch ? 1 : 0; });
}

tenon_status tenon_program_release(tenon_program* program) {
  return release(program, "program", [](Program& closing) { closing.close(); });
}

tenon_status tenon_program_function(tenon_program* program, const char* name,
                                    const tenon_value_kind* kinds, uint32_t count,
                                    tenon_function** function) {
  return api([&] {
    tenon_function*& out = result(function, "function");
    out = usable(program, "program").function(name, kinds, count);
  });
}

tenon_status tenon_function_max_block_threads(tenon_function* function, uint32_t* threads) {
  return api(
      [&] { result(threads, "threads") = object_of(function, "function").max_block_threads; });
}

// Flattened like tenon_op_call(): the driver leaves little of our code in the cache.
[[gnu::flatten]] tenon_status tenon_launch(tenon_stream* stream, tenon_function* function,
                                           const tenon_launch_config* config, void* const* args) {
  return api([&] {
    Stream& on = stream_of(stream);
    launch(on, object_of(function, "function"), config, args);
  });
}
