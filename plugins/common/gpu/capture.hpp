// A capture that is in progress on a stream, and the end of the graph that it makes.
#pragma once

#include <atomic>
#include <memory>
#include <tenon/helpers/guard.hpp>

#include "plugins/common/gpu/scope.hpp"

namespace tenon::plugin::gpu {

template <class Api>
struct Captures {
  using Device = Api::Device;
  using Stream = Api::Stream;

  // Empty unless a graph can still come of the capture.
  struct State {
    Api::CaptureId id = 0;
    Api::CapturedGraph graph = nullptr;
  };

  // The device is current.
  static State state_of(Stream stream) {
    State state;
    auto status = Api::kNotCapturing;
    const auto code =
        Api::get_capture_info.attempt(stream, &status, &state.id, &state.graph, nullptr, nullptr);
    if (is_out_of_bounds(Api::get_capture_info, code)) return {};
    return status == Api::kCapturing ? state : State{};
  }

  static void is_capturing(Device& device, Stream stream, uint32_t* capturing) {
    const typename Api::Scope scope(device);
    auto status = Api::kNotCapturing;
    const auto code = Api::get_capture_status.attempt(stream, &status);
    const bool barred = is_out_of_bounds(Api::get_capture_status, code);
    *capturing = barred || status != Api::kNotCapturing ? 1 : 0;
  }

  // The driver does not number a ruined capture, so that gets a number which the driver never
  // gives.
  static void id(Device& device, Stream stream, uint64_t* id) {
    static std::atomic<uint64_t> spare = UINT64_MAX;
    const typename Api::Scope scope(device);
    const State state = state_of(stream);
    *id = state.graph != nullptr ? state.id : spare--;
  }

  // The graph owns a user object, which its copies and instances share.
  static void watch(Device& device, Stream stream, void (*done)(void*), void* context) {
    const RelaxedScope<Api> scope(device);
    const State state = state_of(stream);
    if (state.graph == nullptr) return done(context);
    Api::check_user_objects();

    auto notice = std::make_unique<Notice>(Notice{done, context});
    typename Api::UserObject object = nullptr;
    Api::create_user_object(&object, notice.get(), Notice::deliver, 1U, Api::kNoDestructorSync);
    Notice& owned_by_object = *notice.release();
    const auto code = Api::give_user_object.attempt(state.graph, object, 1U, Api::kMoveReference);
    if (code == Api::Driver::kSuccess) return;
    owned_by_object.done = nullptr;
    static_cast<void>(Api::release_user_object.attempt(object, 1U));
    Api::give_user_object.check(code);
  }

 private:
  // The legacy stream is, while a blocking stream captures. It throws for any other failure.
  static bool is_out_of_bounds(const auto& call, auto code) {
    if (code != Api::kImplicitCapture) {
      call.check(code);
      return false;
    }
    Api::Driver::forget_failure();
    return true;
  }

  struct Notice {
    static void deliver(void* self) {
      const std::unique_ptr<Notice> notice(static_cast<Notice*>(self));
      if (notice->done != nullptr) notice->done(notice->context);
    }

    void (*done)(void*);
    void* context;
  };
};

}  // namespace tenon::plugin::gpu
