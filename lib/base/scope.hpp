// These helpers tie actions and objects to a scope or to the process, so that rollback is what
// happens by default. An AtScopeEnd belongs to one thread, and any thread may call immortal().
#pragma once

#include <utility>

namespace gov {

// A base for objects that others point to.
struct Immovable {
  Immovable() = default;
  Immovable(const Immovable &) = delete;
  Immovable &operator=(const Immovable &) = delete;
};

// Runs an action at the end of the scope, unless dismissed.
template <class Action>
class [[nodiscard]] AtScopeEnd : Immovable {
public:
  explicit AtScopeEnd(Action action) : action_(std::move(action)) {}
  ~AtScopeEnd() {
    if (armed_)
      action_();
  }
  void dismiss() { armed_ = false; }

private:
  Action action_;
  bool armed_ = true;
};

// One T for the process, never destroyed: exit handlers and other threads may still call gov.
template <class T>
T &immortal() {
  static T *const instance = new T;
  return *instance;
}

} // namespace gov
