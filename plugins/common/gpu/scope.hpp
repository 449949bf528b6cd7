// The driver's per-thread state. Whatever a call sets, it puts back before it returns.
#pragma once

namespace tenon::plugin::gpu {

// For any call that does more than queue work. By default the driver forbids such calls while any
// thread captures a graph, and ruins that capture. Ours never touch a stream that is capturing.
template <class Api>
class RelaxedScope {
 public:
  explicit RelaxedScope(const Api::Device& device) : current_(device), exchanged_(exchange()) {}
  ~RelaxedScope() {
    if (exchanged_) exchange();
  }
  RelaxedScope(const RelaxedScope&) = delete;
  RelaxedScope& operator=(const RelaxedScope&) = delete;

 private:
  bool exchange() { return Api::exchange_capture_mode.attempt(&mode_) == Api::Driver::kSuccess; }

  Api::Scope current_;
  Api::CaptureMode mode_ = Api::kRelaxedCapture;
  bool exchanged_;
};

}  // namespace tenon::plugin::gpu
