// Building, loading and launching.
#include "conformance/suite/checks.hpp"
#include "conformance/suite/flight.hpp"
#include "conformance/suite/program.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

constexpr const char* kPlacesSource =
#include "places.tn.inc"
    ;
constexpr const char* kArgumentsSource =
#include "arguments.tn.inc"
    ;

TENON_CASE(Compiler, TableIsWhole, .rule = "COM-1") { expect_whole(&Tables::compiler); }

TENON_CASE(Compiler, BadSourceIsRefusedWithTheLog, .rule = "COM-2") {
  std::string binary;
  const Answer answer = try_compile(device_with(&Tables::compiler), kNotAProgram, binary);
  const std::string what = "compiler.compile of text that is no program";
  expect_status(what, TENON_INVALID_ARGUMENT, answer);
  expect(!answer.message.empty(), what, "the compiler's log as the message", "no message");
}

TENON_CASE(Compiler, ABinaryLoadsInAnotherProcess, .rule = "COM-3", .route = kAlone) {
  const ChildOutcome child = in_child([] {
    Device& device = device_with_dialect();
    return device.tables.compiler.abi.identity + std::string(1, '\0') + Adder::binary(device);
  });
  expect(child.succeeded(), "the process that built the binary", "exit status 0", child.ending());
  Device& device = device_with_dialect();
  const std::string first = child.output.substr(0, child.output.find('\0'));
  expect(first == device.tables.compiler.abi.identity, "compiler.identity in a second process",
         first, device.tables.compiler.abi.identity);
  Adder(device, child.output.substr(first.size() + 1))
      .expect_to_work("a binary from another process, overwritten once compiler.load had returned");
}

TENON_CASE(Compiler, AMissingFunctionIsNotFound, .rule = "COM-4") {
  Device& device = device_with_dialect();
  const Module module(device, Adder::binary(device));
  static constexpr std::array<tenon_value_kind, 4> kKinds = {TENON_VALUE_ADDRESS,
                                                             TENON_VALUE_ADDRESS, 4, 4};
  for (const char* name : {"missing", "add_to", "add_to_each_and_more"}) {
    void* function = nullptr;
    expect_status(absl::StrCat("compiler.get_function of \"", name, "\""), TENON_NOT_FOUND,
                  attempt("compiler.get_function", [&] {
                    return device.tables.compiler.get_function(module.get(), name, kKinds.data(),
                                                               kKinds.size(), &function);
                  }));
  }
}

TENON_CASE(Compiler, EveryThreadOfTheGridRuns, .rule = "COM-5") {
  Device& device = device_with_dialect();
  const Function places(device, compile_portable(device, kPlacesSource), "places",
                        {TENON_VALUE_ADDRESS, 4});
  const uint32_t most = places.max_block_threads();
  std::vector<Launch> launches = {
      {{3, 1, 1}, {most, 1, 1}}, {{70001, 1, 1}}, {{1, 65535, 1}}, {{1, 1, 65535}}};
  if (most >= 30) launches.push_back({{4, 3, 2}, {5, 3, 2}});
  for (const Launch& launch : launches) {
    const auto& [x, y, z] = launch.grid;
    const auto& [width, height, depth] = launch.block;
    const uint32_t count = x * y * z * width * height * depth;
    // There is room for more threads than there should be.
    const uint32_t room = count + 64;
    std::vector<std::array<uint32_t, 3>> expected(
        count, {width + 2048 * height + 65536 * depth, x, y + 65536 * z});
    expected.resize(room);
    const Buffer out(device, Bytes(bytes_in(expected).size()));
    places.run(launch, {bytes_from(out.at()), bytes_from(room)});
    expect_bytes(absl::StrCat("12 bytes from each thread of a grid of ", x, "x", y, "x", z,
                              " blocks of ", width, "x", height, "x", depth),
                 bytes_in(expected), out.read());
  }
}

TENON_CASE(Compiler, AFunctionRunsWithAsManyThreadsAsItAllows, .rule = "COM-15") {
  Device& device = device_with_dialect();
  if (!device.tables.compiler.max_block_threads) skip("functions have no limit of their own");
  const Function places(device, compile_portable(device, kPlacesSource), "places",
                        {TENON_VALUE_ADDRESS, 4});
  const uint32_t most = places.max_block_threads();
  const std::vector<std::array<uint32_t, 3>> expected(most, {most + 2048 + 65536, 1, 1 + 65536});
  const Buffer out(device, Bytes(bytes_in(expected).size()));
  places.run({.block = {most, 1, 1}}, {bytes_from(out.at()), bytes_from(most)});
  expect_bytes(absl::StrCat("12 bytes from each thread of a block of ", most), bytes_in(expected),
               out.read());
}

TENON_CASE(Compiler, ArgumentsAreReadBeforeALaunchReturns, .rule = "COM-6") {
  Device& device = device_with_dialect();
  const Function function(device, compile_portable(device, kArgumentsSource), "arguments",
                          {TENON_VALUE_ADDRESS, 1, 8, 2, 4, TENON_VALUE_ADDRESS, 4, 800});
  const Bytes table = noise(kKiB);
  const Buffer in(device, table);
  // Three launches are queued at once: with an address inside `in`, with null, and with another.
  const auto launch_all = [&](const Stream* stream, const std::function<void()>& first) {
    const Buffer out(device, Bytes(3UL * 64));
    first();
    std::vector<uint64_t> expected;
    for (uint64_t launch = 0; launch < 3; ++launch) {
      const Bytes many = noise(800);
      const std::vector<uint32_t> words = values_in<uint32_t>(many);
      const uint64_t wide = values_in<uint64_t>(many)[9];
      const uint64_t offset = 333 * launch + 1;
      const uint8_t* maybe = launch == 1 ? nullptr : in.at(offset);
      function.launch(stream, {},
                      {bytes_from(out.at(64 * launch)),
                       {many[9]},
                       bytes_from(wide),
                       {many[12], many[13]},
                       bytes_from(12345.0F),
                       bytes_from(maybe),
                       bytes_from(words[5]),
                       many});
      expected.insert(expected.end(),
                      {many[9], wide, words[3] & 0xffffU, 12345,
                       maybe != nullptr ? table[offset] : 256U, words[5], words[0], words[199]});
    }
    const bool busy = stream != nullptr && !stream->idle();
    if (stream != nullptr) stream->finish();
    expect_bytes("the 8 arguments of each of 3 launches, as 8 bytes each", bytes_in(expected),
                 out.read());
    return busy;
  };
  launch_all(nullptr, [] {});
  if (!device.has_queues(1)) return;
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    return launch_all(&stream, [&] { ballast.queue(stream); });
  });
}

TENON_CASE(Compiler, ALaunchIsOrderedOnItsStream, .rule = "COM-7") {
  Device& device = device_with_dialect();
  need_queues(device, 1);
  const Adder adder(device);
  adder.expect_to_work("a launch");
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    const Parcel parcel(device, 256 * kKiB);
    ballast.queue(stream);
    parcel.produce(stream);
    const bool busy = !stream.idle();
    for (uint32_t i = 0; i < 16; ++i) {
      adder.add(&stream, parcel.middle, parcel.middle, 1, i < 4 ? 0 : TENON_LAUNCH_DEPENDENT);
    }
    parcel.consume(stream);
    stream.finish();
    expect_bytes("16 launches, most of them dependent, between two copies",
                 Adder::sum(parcel.content, 16), parcel.result.read());
    return busy;
  });
}

TENON_CASE(Compiler, WithNoStreamALaunchFinishesBeforeItReturns, .rule = "COM-7") {
  Device& device = device_with_dialect();
  const Adder adder(device);
  const std::optional<Stream> stream = stream_if_any(device);
  for (int round = 0; round < 3; ++round) {
    const Parcel parcel(device, device.has_room(16 * kMiB) ? kMiB : kKiB);
    const Bytes expected = Adder::sum(parcel.content, 5);
    adder.add(nullptr, parcel.middle, parcel.source, 5);
    // The blocking copy may share a queue with such launches, and a stream does not.
    if (stream) {
      parcel.consume(*stream);
      stream->finish();
    }
    expect_bytes("the output, right after a launch on a null stream", expected,
                 (stream ? parcel.result : parcel.middle).read());
  }
}

TENON_CASE(Compiler, JunkDoesNotLoad, .rule = "COM-13") {
  const Device& device = device_with(&Tables::compiler);
  const Bytes junk = noise(4 * kKiB);
  void* module = nullptr;
  const Answer answer = attempt("compiler.load of junk", [&] {
    return device.tables.compiler.load(junk.data(), junk.size(), &module);
  });
  expect(answer.status > TENON_DECLINED, "compiler.load of random bytes", "a failure",
         answer.text());
}

TENON_CASE(Compiler, UnloadFreesTheModule, .rule = "COM-14") {
  Device& device = device_with_dialect();
  const std::string& binary = Adder::binary(device);
  expect_no_leak(
      "compiler.load, get_function and unload", 16, [&] { const Adder adder(device, binary); },
      256);
}

}  // namespace
}  // namespace tenon::conform
