#include "core/src/device/device.hpp"

#include "loader/failure.hpp"

namespace tenon::core {
namespace {

// Puts the plugin's lock around one slot.
template <class... Args>
void serialize_slot(loader::Slot<tenon_status (*)(void*, Args...)>& slot, PluginLock& lock,
                    loader::Layers& layers) {
  struct Serialized {
    std::remove_reference_t<decltype(slot)> inner;
    PluginLock* lock;
  };
  if (!slot) return;
  layers.push_back(std::make_shared<Serialized>(Serialized{slot, &lock}));
  slot.self = layers.back().get();
  slot.function = [](void* self, Args... args) {
    const auto& layer = *static_cast<const Serialized*>(self);
    const InsidePlugin inside(layer.lock);
    return layer.inner(args...);
  };
}

tenon_submodule_state state_of(const loader::TableState& table) {
  if (table.patched) return TENON_SUBMODULE_PATCHED;
  if (table.provider == loader::Provider::kEmulated) return TENON_SUBMODULE_EMULATED;
  return table.native() ? TENON_SUBMODULE_NATIVE : TENON_SUBMODULE_ABSENT;
}

}  // namespace

const char* device_id(const tenon_device* handle) noexcept {
  if (handle == nullptr) return "host memory";
  const Device* device = find_object(handle);
  return device != nullptr ? device->id().c_str() : "an unknown device";
}

Device::Device(Driver& driver, uint32_t index, Finish finish)
    : depth_(driver.started_at_depth),
      driver_(driver),
      index_(index),
      finish_(finish),
      id_(absl::StrCat(driver.plugin.name, ":", index)),
      info_(driver.plugin.devices[index]),
      is_host_(index == 0 && (driver.plugin.descriptor.flags & TENON_PLUGIN_HOST) != 0),
      handle_(make_handle<tenon_device>(*this)),
      serial_((info_.flags & TENON_DEVICE_THREAD_SAFE) != 0 ? nullptr : &driver.serial) {}

void Device::open() {
  const loader::Plugin& plugin = driver_.plugin;
  loader::forget_cause();
  const tenon_status status = guard(loader::fail, [&] {
    return plugin.device_table.open(plugin.descriptor.self, index_, &native_);
  });
  watch_exit();
  if (status != TENON_OK) loader::throw_failure(status, id_ + " failed to open");

  tables_ = loader::fetch_tables(plugin, native_);
  finish_(*this, tables_);
  tables_.each([&]<class Table>(const Table& table) {
    submodules_.push_back({Table::kName, state_of(table), table.reason});
    if (!table.reason.empty()) {
      log(TENON_LOG_INFO, absl::StrCat(id_, ": ", Table::kName, ": ", table.reason));
    }
  });
  submodules_.push_back({TENON_PATCHES_TABLE, driver_.hooks
                                                  ? tenon_submodule_state{TENON_SUBMODULE_NATIVE}
                                                  : tenon_submodule_state{TENON_SUBMODULE_ABSENT}});
}

void Device::serialize_slots() {
  if (serial_ == nullptr) return;
  tables_.each([&]<class Table>(Table& table) {
    Table::each_slot([&]<auto, auto Member>(const char*, bool) {
      serialize_slot(table.*Member, *serial_, layers_);
    });
  });
}

bool Device::try_open() {
  if (inherited()) return false;
  // In this order, as a kernel that holds the first may ask for another device.
  const auto serial = serialize();
  const StartupLock lock;
  if (state_ == State::kClosed) {
    try {
      open();
      State closed = State::kClosed;
      state_.compare_exchange_strong(closed, State::kOpen);
    } catch (const Error& error) {
      set_failure(State::kFailed, error);
    }
  }
  return state_ == State::kOpen;
}

void Device::open_or_throw() {
  if (inherited()) {
    fail(TENON_INVALID_STATE, id_, " cannot be used in a forked child: its driver was started ",
         "before the fork. Fork first, or start the child with exec");
  }
  if (state_ == State::kClosed) try_open();
  if (state_ != State::kOpen) throw Error(failure_status_, failure_);
}

void Device::set_failure(State state, const Error& error) {
  std::call_once(failure_once_, [&] {
    failure_status_ = error.status();
    failure_ = error.what();
    state_ = state;
  });
}

std::string Device::failure() const {
  const State state = state_;
  return state == State::kFailed || state == State::kLost ? failure_ : "";
}

void Device::throw_failure(tenon_status status, const std::string& what) {
  if (status != TENON_DEVICE_LOST) loader::throw_failure(status, id_ + " " + what);
  const std::string cause = loader::take_cause(status);
  set_failure(State::kLost, Error(status, absl::StrCat(id_, " is lost: it ", what, ": ", cause)));
  throw Error(failure_status_, failure_);
}

bool Device::check_supported(tenon_status status, const char* what) {
  status == TENON_UNSUPPORTED ? loader::forget_cause() : check(status, what);
  return status == TENON_OK;
}

bool Device::check_or_log(tenon_status status, const char* what) noexcept {
  try {
    check(status, what);
  } catch (const std::exception& error) {
    // A lost device is reported by every later call.
    log(status == TENON_DEVICE_LOST ? TENON_LOG_DEBUG : TENON_LOG_WARN, error.what());
  }
  return status == TENON_OK;
}

bool Device::may_clean_up() const {
  const PluginLock* held = PluginLock::held();
  return (held == nullptr || held == &driver_.serial) && !driver_.serial.handed_over();
}

const void* Device::vendor_table(const char* name, uint32_t version) {
  const tenon_plugin& plugin = driver().plugin.descriptor;
  if (plugin.get_table == nullptr) return nullptr;
  const void* table = nullptr;
  const auto lock = serialize();
  check(plugin.get_table(plugin.self, native_, name, version, &table), "fetch a table");
  return table;
}

}  // namespace tenon::core
