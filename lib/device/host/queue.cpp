// This file has the kinds of task, and the thread that runs them. The queue's mutex is released
// while a task runs.
#include "device/host/queue.hpp"

#include "os/process.hpp"

#include <cstring>

namespace gov::host {

bool Mark::reached() const { return !queue || queue->done_ >= position; }

void Mark::wait() const {
  if (reached())
    return;
  std::unique_lock lock(queue->mutex_);
  queue->progress_.wait(lock, [&] { return reached(); });
}

Task Task::copy(uint64_t to, uint64_t from, uint64_t bytes) {
  const auto move = [](const Task &task) {
    std::memmove(as_pointer(task.to), as_pointer(task.from), task.bytes);
  };
  return {move, to, from, bytes};
}

Task Task::fill(uint64_t to, uint8_t value, uint64_t bytes) {
  const auto set = [](const Task &task) {
    std::memset(as_pointer(task.to), static_cast<int>(task.from), task.bytes);
  };
  return {set, to, value, bytes};
}

Task Task::call(void (*function)(void *), void *argument) {
  return {[](const Task &task) { as_pointer<void(void *)>(task.to)(as_pointer(task.from)); },
          reinterpret_cast<uintptr_t>(function), as_address(argument)};
}

Task Task::wait(Mark mark) {
  return {[](const Task &task) { task.after.wait(); }, 0, 0, 0, std::move(mark)};
}

void Queue::push(Task task) {
  const std::scoped_lock lock(mutex_);
  if (!thread_share_) {
    pthread_detach(process::start_thread<&Queue::serve>("gov-stream", this));
    thread_share_ = shared_from_this();
  }
  tasks_.push_back(std::move(task));
  ++pushed_;
  work_.notify_all();
}

void Queue::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  work_.notify_all();
}

void Queue::serve() {
  std::shared_ptr<Queue> last_share; // outlives the lock
  std::unique_lock lock(mutex_);
  for (;;) {
    work_.wait(lock, [&] { return closed_ || !tasks_.empty(); });
    if (tasks_.empty())
      break;
    running_.swap(tasks_);
    for (const Task &task : running_) {
      lock.unlock();
      task.run(task);
      lock.lock();
      ++done_;
      progress_.notify_all();
    }
    running_.clear();
  }
  last_share = std::move(thread_share_);
}

} // namespace gov::host
