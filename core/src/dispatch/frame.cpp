#include "core/src/dispatch/frame.hpp"

#include "core/src/memory/allocator.hpp"
#include "loader/failure.hpp"

namespace tenon::core {

const tenon_host& host_services() {
  static constexpr tenon_host kHost = {
      TENON_SIZED(tenon_host),
      .abi_major = TENON_ABI_MAJOR,
      .abi_minor = TENON_ABI_MINOR,
      .fail = loader::fail,
      .log = [](tenon_log_level level,
                const char* message) { log(level, message != nullptr ? message : ""); },
      .device_id = device_id,
      .scratch = Frame::scratch,
      .fault_word = Frame::fault_word,
  };
  return kHost;
}

void* Scratch::allocate(uint64_t bytes) {
  if (bytes == 0) return nullptr;
  blocks_.reserve(blocks_.size() + 1);
  return blocks_.emplace_back(stream_->allocate_scratch(bytes));
}

void Scratch::free() noexcept {
  for (void* address : blocks_) {
    const tenon_status status = guard(loader::fail, [&] { stream_->free_scratch(address); });
    stream_->device().check_or_log(status, "free scratch memory");
  }
}

Frame::Frame(const Op& op, const Device& device, Stream* stream, Args args, uint32_t flags)
    : call_{TENON_SIZED(tenon_call),
            .flags = flags,
            .host = &host_services(),
            .op = op.name().c_str(),
            .args = args.data(),
            .arg_count = static_cast<uint32_t>(args.size()),
            .device = device.handle(),
            .device_info = &device.info(),
            .native_device = device.native(),
            .native_stream = stream != nullptr ? stream->native() : nullptr,
            .stream = stream != nullptr ? stream->handle() : nullptr,
            .frame = this},
      op_(op),
      stream_(stream),
      scratch_(stream) {}

Frame& Frame::running(const tenon_call* call, const char* service) {
  Frame& frame = *static_cast<Frame*>(non_null(non_null(call, "call")->frame, "call.frame"));
  if (frame.stream_ == nullptr) fail(TENON_INVALID_STATE, service, " is only for a kernel's `run`");
  return frame;
}

tenon_status Frame::scratch(const tenon_call* call, uint64_t bytes, void** address) {
  return guard(loader::fail, [&] {
    non_null(address, "address");
    *address = running(call, "scratch memory").scratch_.allocate(bytes);
  });
}

tenon_status Frame::fault_word(const tenon_call* call, void** word, uint32_t* code) {
  return guard(loader::fail, [&] {
    Frame& frame = running(call, "the fault word");
    non_null(word, "word");
    non_null(code, "code");
    if (frame.fault_word_ == nullptr) frame.fault_word_ = frame.stream_->fault_word();
    *word = frame.fault_word_;
    *code = frame.op_.fault_code();
  });
}

}  // namespace tenon::core
