// Wrong calls get a status and a message, touch no output, and leave the runtime usable.
#include <cstring>

#include "work.hpp"

namespace tenon::testing {
namespace {

void discard(void*, const void*, uint64_t) {}

// A handle of each kind, and every function that takes one.
struct Handles {
  explicit Handles(tenon_device* on)
      : device(on),
        stream(new_stream(on)),
        event(new_event(on, TENON_EVENT_TIMED)),
        graph(capture(stream, [] {})),
        op(add_op()) {
    const Program built(on);
    program = built.handle;
    function = built.iota_function;
    ok(tenon_autocast_snapshot_create(&snapshot));
    ok(tenon_event_record(event, stream));
    sync(stream);
  }

  void release() const {
    ok(tenon_stream_release(stream));
    ok(tenon_event_release(event));
    ok(tenon_graph_release(graph));
    ok(tenon_program_release(program));
    ok(tenon_autocast_snapshot_release(snapshot));
  }

  std::vector<void*> all() const {
    return {device, stream, event, graph, op, program, function, snapshot};
  }

  tenon_device* device;
  tenon_stream* stream;
  tenon_event* event;
  tenon_graph* graph;
  tenon_op* op;
  tenon_program* program = nullptr;
  tenon_function* function = nullptr;
  tenon_autocast_snapshot* snapshot = nullptr;
};

// Converts to a pointer of any type.
struct Any {
  void* pointer;
  template <class T>
  operator T*() const {
    return static_cast<T*>(pointer);
  }
};

// Passes `wrong[i]` wherever a handle of the kind of `good.all()[i]` belongs, unless it is that
// one.
void expect_all_refused(const Handles& good, const std::vector<void*>& wrong) {
  const auto [device, stream, event, graph, op, program, function, snapshot] = good;
  uint64_t untouched[64];
  std::memset(untouched, 0x55, sizeof(untouched));
  const Any out{untouched};
  void* memory = allocate(stream, kKiB);
  const tenon_tensor x = view(memory, device, TENON_F32, {1});
  const tenon_arg args[] = {arg(x), arg(x), arg(x)};
  void* const values[] = {&memory, &memory};
  const auto config = grid_of(kBlock);
  const auto source = source_of("f = iota");
  tenon_memory_stats memory_stats = {TENON_SIZED(tenon_memory_stats)};
  Any bad{};
  const char* name = nullptr;
  const auto next = [&](int kind, const char* argument) {
    bad = {wrong[kind]};
    name = argument;
    return wrong[kind] != good.all()[kind];
  };
  const auto no = [&](tenon_status status, Where where = Where::current()) {
    refused(status, {name}, where);
  };
  // Null is a legal thing to release, and a legal side of a copy.
  const auto unless_null = [&](tenon_status status, Where where = Where::current()) {
    bad.pointer == nullptr ? ok(status, where) : no(status, where);
  };

  if (next(0, "device")) {
    no(tenon_device_set_current(bad));
    no(tenon_device_describe(bad, out));
    no(tenon_device_submodule(bad, "stream", out));
    no(tenon_device_vendor_table(bad, "sim.control", 1, out, out));
    no(tenon_device_synchronize(bad));
    no(tenon_range_push(bad, "range"));
    no(tenon_range_pop(bad));
    no(tenon_stream_create(bad, 0, 0, out));
    no(tenon_stream_default(bad, out));
    no(tenon_stream_current(bad, out));
    no(tenon_event_create(bad, 0, out));
    no(tenon_memory_allocate_pinned(bad, 4, 0, out));
    no(tenon_memory_get_stats(bad, &memory_stats));
    no(tenon_memory_reset_peak(bad));
    no(tenon_memory_trim(bad));
    no(tenon_device_language(bad, out));
    no(tenon_program_create(bad, &source, out));
    no(tenon_op_infer(op, bad, args, 3, out));
    no(tenon_op_explain(op, bad, args, 3, discard, nullptr));
    no(tenon_fallback_count(bad, op, out));
    no(tenon_autocast_push(bad, 1, TENON_F16));
    no(tenon_autocast_get(bad, out, out));
    no(tenon_device_export(bad, TENON_NATIVE_DEVICE, out));
    no(tenon_memory_export(bad, memory, out));
    no(tenon_device_check_context(bad, memory));
    no(tenon_stream_wrap(bad, nullptr, nullptr, 0, out));
    no(tenon_memory_wrap(bad, memory, 4, 0, out));
    unless_null(tenon_copy(stream, bad, memory, device, memory, 0));
    unless_null(tenon_copy(stream, device, memory, bad, memory, 0));
  }
  if (next(1, "stream")) {
    unless_null(tenon_stream_release(bad));
    no(tenon_stream_set_current(bad));
    no(tenon_stream_device(bad, out));
    no(tenon_stream_query(bad));
    no(tenon_stream_synchronize(bad));
    no(tenon_event_record(event, bad));
    no(tenon_stream_wait_event(bad, event));
    no(tenon_memory_allocate(bad, 4, 0, out));
    no(tenon_memory_record_stream(memory, bad));
    no(tenon_copy(bad, nullptr, untouched, device, memory, 4));
    no(tenon_fill(bad, memory, 0, 4));
    no(tenon_capture_begin(bad, 0));
    no(tenon_capture_end(bad, out));
    no(tenon_capture_active(bad, out));
    no(tenon_graph_launch(graph, bad));
    no(tenon_launch(bad, function, &config, values));
    no(tenon_op_call(op, bad, args, 3));
    no(tenon_autocast_resolve(op, bad, args, 3, out, out));
    no(tenon_stream_export(bad, out));
  }
  if (next(2, "event")) {
    unless_null(tenon_event_release(bad));
    no(tenon_event_record(bad, stream));
    no(tenon_stream_wait_event(stream, bad));
    no(tenon_event_query(bad));
    no(tenon_event_synchronize(bad));
    refused(tenon_event_elapsed(bad, event, out), {"start"});
    refused(tenon_event_elapsed(event, bad, out), {"end"});
  }
  if (next(3, "graph")) {
    unless_null(tenon_graph_release(bad));
    no(tenon_graph_launch(bad, stream));
  }
  if (next(4, "op")) {
    no(tenon_op_schema(bad, out));
    no(tenon_op_call(bad, stream, args, 3));
    no(tenon_op_infer(bad, device, args, 3, out));
    no(tenon_op_explain(bad, device, args, 3, discard, nullptr));
    no(tenon_autocast_resolve(bad, stream, args, 3, out, out));
    if (bad.pointer != nullptr) no(tenon_fallback_count(device, bad, out));
  }
  if (next(5, "program")) {
    unless_null(tenon_program_release(bad));
    no(tenon_program_function(bad, "iota", kAddressAndWord, 2, out));
  }
  if (next(6, "function")) no(tenon_launch(stream, bad, &config, values));
  if (next(7, "snapshot")) {
    unless_null(tenon_autocast_snapshot_release(bad));
    no(tenon_autocast_push_snapshot(bad));
  }
  for (const uint64_t word : untouched) ASSERT_EQ(word, 0x5555555555555555);
}

SIM_TEST(BadInput, NullAndWrongKindHandlesAreRefusedEverywhere) {
  const Handles good(device);
  expect_all_refused(good, std::vector<void*>(8));
  for (void* handle : good.all()) {
    if (!::testing::Test::HasFailure()) expect_all_refused(good, std::vector<void*>(8, handle));
  }
  good.release();
}

SIM_TEST(BadInput, ReleasedHandlesAreRefusedEvenOnceNewOnesHaveBeenMade) {
  const Handles released(device);
  released.release();
  expect_all_refused(Handles(device), released.all());
}

SIM_TEST(BadInput, NullPointersAreRefusedByName) {
  const Handles good(device);
  const tenon_tensor x = upload_tensor(stream, {1});
  const tenon_arg args[] = {arg(x), arg(x), arg(x)};
  const auto source = source_of("f = iota");
  const auto launch = grid_of(kBlock);
  uint64_t storage[4] = {};
  const Any out{storage};
  const auto no = [](const char* name, tenon_status status, Where where = Where::current()) {
    refused(status, {name, "null"}, where);
  };
  no("path", tenon_plugin_load(nullptr));
  no("write", tenon_report(0, nullptr, nullptr));
  no("count", tenon_device_list(nullptr, 0, nullptr));
  no("devices", tenon_device_list(nullptr, 1, out));
  no("id", tenon_device_get(nullptr, out));
  no("device", tenon_device_get("sim", nullptr));
  no("device", tenon_device_current(nullptr));
  no("info", tenon_device_describe(device, nullptr));
  no("name", tenon_device_submodule(device, nullptr, out));
  no("state", tenon_device_submodule(device, "stream", nullptr));
  no("name", tenon_device_vendor_table(device, nullptr, 1, out, out));
  no("table", tenon_device_vendor_table(device, "sim.control", 1, nullptr, out));
  no("self", tenon_device_vendor_table(device, "sim.control", 1, out, nullptr));
  no("name", tenon_range_push(device, nullptr));
  no("stream", tenon_stream_create(device, 0, 0, nullptr));
  no("stream", tenon_stream_default(device, nullptr));
  no("stream", tenon_stream_current(device, nullptr));
  no("device", tenon_stream_device(stream, nullptr));
  no("event", tenon_event_create(device, 0, nullptr));
  no("nanoseconds", tenon_event_elapsed(good.event, good.event, nullptr));
  no("address", tenon_memory_allocate(stream, 4, 0, nullptr));
  no("address", tenon_memory_allocate_pinned(device, 4, 0, nullptr));
  no("info", tenon_memory_query(x.address, nullptr));
  no("to", tenon_copy(stream, nullptr, nullptr, device, x.address, 4));
  no("from", tenon_copy(stream, device, x.address, nullptr, nullptr, 4));
  no("to", tenon_fill(stream, nullptr, 0, 4));
  no("stats", tenon_memory_get_stats(device, nullptr));
  no("active", tenon_capture_active(stream, nullptr));
  no("language", tenon_device_language(device, nullptr));
  no("source", tenon_program_create(device, nullptr, out));
  no("program", tenon_program_create(device, &source, nullptr));
  no("name", tenon_program_function(good.program, nullptr, kAddressAndWord, 2, out));
  no("kinds", tenon_program_function(good.program, "iota", nullptr, 2, out));
  no("function", tenon_program_function(good.program, "iota", kAddressAndWord, 2, nullptr));
  no("config", tenon_launch(stream, good.function, nullptr, out));
  no("args", tenon_launch(stream, good.function, &launch, nullptr));
  no("schema", tenon_schema_register(nullptr, out));
  no("kernel", tenon_kernel_register(nullptr));
  no("name", tenon_op_find(nullptr, 0, out));
  no("op", tenon_op_find("add", 0, nullptr));
  no("count", tenon_op_list(nullptr, 0, nullptr));
  no("ops", tenon_op_list(nullptr, 1, out));
  no("schema", tenon_op_schema(good.op, nullptr));
  no("args", tenon_op_call(good.op, stream, nullptr, 3));
  no("outputs", tenon_op_infer(good.op, device, args, 3, nullptr));
  no("write", tenon_op_explain(good.op, device, args, 3, nullptr, nullptr));
  no("count", tenon_fallback_count(device, nullptr, nullptr));
  no("enabled", tenon_autocast_get(device, nullptr, out));
  no("dtype", tenon_autocast_get(device, out, nullptr));
  no("snapshot", tenon_autocast_snapshot_create(nullptr));
  no("dtypes", tenon_autocast_resolve(good.op, stream, args, 3, nullptr, out));
  no("changed", tenon_autocast_resolve(good.op, stream, args, 3, out, nullptr));
  no("native", tenon_device_export(device, TENON_NATIVE_DEVICE, nullptr));
  no("native", tenon_stream_export(stream, nullptr));
  no("native", tenon_memory_export(device, x.address, nullptr));
  no("stream", tenon_stream_wrap(device, nullptr, nullptr, 0, nullptr));
  no("address", tenon_memory_wrap(device, x.address, 4, 0, nullptr));
  for (const uint64_t word : storage) EXPECT_EQ(word, 0);
}

SIM_TEST(BadInput, ADoubleOrInteriorFreeIsRefused) {
  for (uint32_t* memory : {allocate(stream, 64), allocate_pinned(device, 64)}) {
    refused(tenon_memory_free(memory + 1), {"address"});
    EXPECT_EQ(pointer_info(memory).base, memory);
    ok(tenon_memory_free(memory));
    refused(tenon_memory_free(memory), {"address"});
    refused(tenon_memory_record_stream(memory, stream), {"address"});
  }
  refused(tenon_memory_free(this), {"address"});
  uint32_t* kept = allocate(stream, 64);
  capture(stream, [&] { ok(tenon_fill(stream, kept, 0, 64)); });
  ok(tenon_memory_free(kept));
  refused(tenon_memory_free(kept), {"address"});
  EXPECT_NE(allocate(stream, 64), allocate(stream, 64));
}

SIM_TEST(BadInput, ARangeMustFitItsAllocationAndBeWhereItIsSaidToBe) {
  tenon_device* second = device_named("sim:1");
  uint32_t* memory = upload(stream, pattern(25, 1));
  uint32_t* pinned = allocate_pinned(device, 40);
  uint32_t* far = allocate(new_stream(second), 100);
  uint32_t* freed = allocate(stream, 100);
  ok(tenon_memory_free(freed));
  Words host(64);
  refused(tenon_fill(stream, memory + 1, 0, 97), {"`to`", "97"});
  refused(tenon_fill(stream, memory + 1, 0, UINT64_MAX - 1), {"`to`"});
  refused(tenon_fill(stream, far, 0, 4), {"`to`", "sim:0", "sim:1"});
  refused(tenon_fill(stream, freed, 0, 4), {"`to`"});
  refused(tenon_copy(stream, device, memory, nullptr, host.data(), 101), {"`to`", "101"});
  refused(tenon_copy(stream, device, memory, nullptr, pinned, 41), {"`from`", "41"});
  refused(tenon_copy(stream, nullptr, host.data(), device, far, 4), {"`from`", "sim:0", "sim:1"});
  refused(tenon_copy(stream, nullptr, host.data(), nullptr, memory, 4),
          {"`from`", "host memory", "sim:0"});
  refused(tenon_copy(stream, nullptr, host.data(), second, far, 4), {"stream", "sim:0", "sim:1"});
  refused(tenon_copy(stream, nullptr, host.data(), nullptr, host.data() + 32, UINT64_MAX - 7), {});
  refused(copy(stream, memory + 1, memory, 8), {"overlap"});
  EXPECT_EQ(download(stream, memory, 25), pattern(25, 1));
  EXPECT_EQ(host, Words(64));
}

SIM_TEST(BadInput, ObjectsOfAnotherDeviceAreRefusedWithBothNames) {
  const Handles far(device_named("sim:1"));
  const tenon_tensor here = upload_tensor(stream, {1});
  const tenon_tensor there = upload_tensor(far.stream, {1});
  ok(add(stream, here, here, here));
  refused(tenon_event_record(far.event, stream), {"stream", "sim:0", "sim:1"});
  refused(tenon_graph_launch(far.graph, stream), {"stream", "sim:0", "sim:1"});
  refused(Program(far.device).iota(stream, here.address, 0, kBlock), {"sim:0", "sim:1"});
  refused(add(stream, here, here, there), {"`b`", "sim:0", "sim:1"});
  refused(add(stream, there, here, here), {"`out`", "sim:0", "sim:1"});
  refused(add(stream, here, here, view(there.address, far.device, TENON_F32, {})),
          {"`b`", "sim:1"});
  EXPECT_EQ(download_tensor(stream, here), Floats({2}));
}

SIM_TEST(BadInput, AMalformedCallIsRefusedEvenWhenItsLikeIsWarm) {
  const tenon_tensor x = upload_tensor(stream, {1, 2});
  const tenon_tensor out = upload_tensor(stream, {0, 0});
  ok(add(stream, out, x, x));
  const auto edited = [&](const std::function<void(tenon_tensor&)>& edit) {
    tenon_tensor tensor = x;
    edit(tensor);
    return tensor;
  };
  for (const tenon_tensor& bad : {
           edited([](auto& t) { t.address = nullptr; }),
           edited([](auto& t) { t.device = nullptr; }),
           edited([](auto& t) { t.dtype = TENON_NO_DTYPE; }),
           edited([](auto& t) { t.rank = TENON_MAX_RANK + 1; }),
           edited([](auto& t) { t.rank = UINT32_MAX; }),
           edited([](auto& t) { t.shape[0] = -1; }),
           edited([](auto& t) { t.strides[0] = INT64_MAX; }),
           edited([](auto& t) { t.strides[0] = INT64_MIN; }),
           view(x.address, device, TENON_F64, {int64_t{1} << 61}),
           view(x.address, device, TENON_F32, {int64_t{1} << 32, int64_t{1} << 32}, {0, 0}),
       }) {
    refused(add(stream, out, bad, bad), {"add", "`a`"});
  }
  float value = 0;
  refused(add(stream, view(&value, nullptr, TENON_F32, {}), x, x), {"`out`", "host memory"});
  refused(add(stream, out, x, view(nullptr, nullptr, TENON_F32, {})), {"`b`", "null"});
  refused(add(stream, view(out.address, device, TENON_I32, {2}), x, x), {"`out`", "f32", "i32"});
  refused(add(stream, view(out.address, device, TENON_F32, {1}), x, x), {"`out`", "[2]", "[1]"});
  refused(call(add_op(), stream, {arg(out), arg(x)}), {"`b`"});
  refused(call(add_op(), stream, {{}, arg(x), arg(x)}), {"`out`"});
  refused(call(add_op(), stream, {arg(out), arg(x), int_arg(1)}), {"`b`", "tensor"});
  refused(call(add_op(), stream, {arg(out), arg(x), {99}}), {"`b`"});
  refused(call(add_op(), stream, {arg(out), arg(x), {TENON_ARG_TENSOR}}), {"`b`", "null"});
  refused(call(add_op(), stream, {arg(out), arg(x), arg(x), arg(x)}), {"3", "4"});
  EXPECT_EQ(download_tensor(stream, out), Floats({2, 4}));

  const std::pair<const char*, tenon_arg_kind> lists[] = {{"test::ints", TENON_ARG_INTS},
                                                          {"test::text", TENON_ARG_TEXT},
                                                          {"test::tensors", TENON_ARG_TENSORS}};
  for (const auto& [name, kind] : lists) {
    tenon_op* op =
        define_op(name, {kOut, {"list", kind, kind == TENON_ARG_TENSORS ? kIn.flags : 0U}});
    refused(call(op, stream, {arg(out), {kind, 1}}), {"list", "null"});
    refused(call(op, stream, {arg(out), {kind, TENON_MAX_LIST + 1, {.tensor = &x}}}),
            {"list", "65536"});
  }
}

SIM_TEST(BadInput, AMalformedSchemaOrKernelIsRefused) {
  const auto schema = [](tenon_schema given, const std::vector<tenon_param>& params = {kOut}) {
    given.size = sizeof(given);
    given.params = params.data();
    given.param_count = params.size();
    return tenon_schema_register(&given, nullptr);
  };
  const tenon_schema good = {.name = "test::op", .version = 1};
  refused(schema({.version = 1}), {"name"});
  refused(schema({.name = "", .version = 1}), {"name"});
  refused(schema({.name = "test::op"}), {"version"});
  refused(schema({.name = "test::op", .version = 1, .autocast = 9}), {"autocast"});
  refused(schema(good, std::vector(TENON_MAX_ARGS + 1, kOut)), {"64"});
  refused(schema(good, {{nullptr, TENON_ARG_INT}}), {"name"});
  refused(schema(good, {{"odd", 99}}), {"params[0].kind", "99"});
  refused(schema(good, {{"odd", TENON_ARG_TENSOR}}), {"params[0].flags"});
  fails(schema({.flags = 1U << 15, .name = "test::op", .version = 1}), TENON_UNSUPPORTED);
  ok(schema(good));

  const auto kernel = [](tenon_kernel given) {
    given.size = sizeof(given);
    return tenon_kernel_register(&given);
  };
  const auto run = [](void*, void*, const tenon_call*) -> tenon_status { return TENON_OK; };
  refused(kernel({.op_version = 1, .run = run}), {"op"});
  refused(kernel({.op = "test::op", .run = run}), {"op_version"});
  refused(kernel({.op = "test::op", .op_version = 1}), {"run"});
  fails(kernel({.flags = 1U << 15, .op = "test::op", .op_version = 1, .run = run}),
        TENON_UNSUPPORTED);
}

SIM_TEST(Skew, UnknownRequiredFlagsAreUnsupportedAndHintsAreIgnored) {
  tenon_event* event = nullptr;
  fails(tenon_event_create(device, 1U << 15, &event), TENON_UNSUPPORTED, {"flags"});
  fails(tenon_report(1U << 15, discard, nullptr), TENON_UNSUPPORTED, {"flags"});
  ok(tenon_event_create(device, 1U << 31, &event));

  tenon_stream* made = nullptr;
  void* address = nullptr;
  void* native = nullptr;
  ok(tenon_stream_export(stream, &native));
  const std::function<tenon_status(uint32_t)> calls[] = {
      [&](uint32_t flags) { return tenon_memory_allocate(stream, 4, flags, &address); },
      [&](uint32_t flags) { return tenon_memory_allocate_pinned(device, 4, flags, &address); },
      [&](uint32_t flags) { return tenon_stream_wrap(device, native, nullptr, flags, &made); },
      [&](uint32_t flags) { return tenon_stream_create(device, 0, flags, &made); },
      [&](uint32_t flags) { return tenon_capture_begin(made, flags); },
  };
  for (const auto& with : calls) {
    fails(with(1U << 15), TENON_UNSUPPORTED, {"flags"});
    ok(with(1U << 31));
  }
  ok(tenon_capture_end(made, nullptr));
  fails(tenon_memory_wrap(device, native, 4, 1U << 15, &address), TENON_UNSUPPORTED, {"flags"});
}

SIM_TEST(Skew, AResultIsWrittenUpToItsSizeAndNoFurther) {
  uint32_t* memory = allocate(stream, 64);
  struct {
    tenon_memory_info info = {.bytes = 9};
    uint64_t newer = 9;
  } result;
  refused(tenon_memory_query(memory, &result.info), {"size"});
  result.info.size = offsetof(tenon_memory_info, bytes);
  ok(tenon_memory_query(memory, &result.info));
  EXPECT_TRUE(result.info.base == memory && result.info.bytes == 9);
  result.info.size = sizeof(result);
  ok(tenon_memory_query(memory, &result.info));
  EXPECT_TRUE(result.info.size == sizeof(result) && result.info.bytes == 64 && result.newer == 0);

  tenon_memory_stats older = {.size = offsetof(tenon_memory_stats, cached_bytes),
                              .cached_bytes = 9};
  ok(tenon_memory_get_stats(device, &older));
  EXPECT_TRUE(older.used_bytes >= 64 && older.cached_bytes == 9);
}

SIM_TEST(Skew, AnOlderStructIsReadUpToItsSize) {
  tenon_schema schema = {.size = offsetof(tenon_schema, check),
                         .name = "test::op",
                         .version = 1,
                         .params = &kOut,
                         .param_count = 1};
  schema.check = [](auto...) -> tenon_status { return TENON_FAILED; };
  define_kernel({.op = "test::op"});
  ok(call(result_of(tenon_schema_register, &schema), stream, {arg(upload_tensor(stream, {0}))}));
}

}  // namespace
}  // namespace tenon::testing
