// Each list that has commands has a thread, which runs them in any order that is allowed.
#include <algorithm>
#include <thread>

#include "plugins/level_zero/tests/driver/state.hpp"

namespace tenon::test_driver {
namespace {

constexpr uint64_t kLongestDelayMicroseconds = 3000;

void hurry(List* list) {
  if (list == nullptr || list->pending.empty() || std::exchange(list->hurried, true)) return;
  state().changed.notify_all();
}

// Those that may start now. If the list is in a hurry, so are those that it waits for.
std::vector<Command*> ready_commands(const List& list) {
  std::vector<Command*> ready;
  for (const auto& command : list.pending) {
    bool may_start = !command->running && (!command->follows_all || command == list.pending[0]);
    for (const Event* event : command->waits) {
      if (event->signalled) continue;
      may_start = false;
      if (list.hurried) hurry(event->signaller);
    }
    if (may_start) ready.push_back(command.get());
    if (command->holds_later) break;
  }
  return ready;
}

void finish(List& list, const Command* command) {
  if (command->signal != nullptr) {
    command->signal->signalled = true;
    command->signal->signaller = nullptr;
  }
  for (Object* used : command->uses) --used->uses;
  list.pending.erase(std::ranges::find(list.pending, command, &std::unique_ptr<Command>::get));
  if (list.pending.empty()) list.hurried = false;
  state().changed.notify_all();
}

void work_off(const std::shared_ptr<List>& list) {
  Lock lock = lock_state();
  const std::chrono::microseconds delay(list->random() % kLongestDelayMicroseconds);
  const auto start = std::chrono::steady_clock::now() + delay;
  while (!list->pending.empty()) {
    if (!list->hurried && option("hold") == 0 && std::chrono::steady_clock::now() < start) {
      state().changed.wait_until(lock, start);
      continue;
    }
    const std::vector<Command*> ready = ready_commands(*list);
    if (ready.empty() || (!list->hurried && option("hold") != 0)) {
      state().changed.wait(lock);
      continue;
    }
    Command* command = ready[ready.size() == 1 ? 0 : list->random() % ready.size()];
    command->running = true;
    lock.unlock();
    if (command->work) command->work();
    lock.lock();
    finish(*list, command);
  }
  list->has_worker = false;
}

// A barrier passes through an idle list at once, however busy this machine is.
void pass_barriers(List& list) {
  while (!list.pending.empty() && !list.pending[0]->work) {
    const std::vector<Command*> ready = ready_commands(list);
    if (ready.empty() || ready[0] != list.pending[0].get()) return;
    finish(list, ready[0]);
  }
}

}  // namespace

void submit(List& list, Command command) {
  command.number = list.appended++;
  command.follows_all |= list.in_order;
  command.holds_later |= list.in_order;
  command.uses.push_back(&list);
  command.uses.insert(command.uses.end(), command.waits.begin(), command.waits.end());
  if (command.signal != nullptr) {
    command.uses.push_back(command.signal);
    command.signal->signaller = &list;
  }
  for (Object* used : command.uses) ++used->uses;
  list.pending.push_back(std::make_unique<Command>(std::move(command)));
  if (!std::exchange(list.has_worker, true)) {
    std::thread(work_off, list.shared_from_this()).detach();
  }
  state().changed.notify_all();
}

ze_result_t await(Lock& lock, List* list, uint64_t timeout, const std::function<bool()>& done) {
  if (list != nullptr) pass_barriers(*list);
  const auto over = [&] { return state().lost || done(); };
  if (!over()) hurry(list);
  if (timeout == UINT64_MAX) {
    state().changed.wait(lock, over);
  } else if (timeout != 0) {
    state().changed.wait_for(lock, std::chrono::nanoseconds(timeout), over);
  }
  if (state().lost) return ZE_RESULT_ERROR_DEVICE_LOST;
  return done() ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

}  // namespace tenon::test_driver
