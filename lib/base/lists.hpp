// Intrusive lists, which never allocate.
#pragma once

#include "base/scope.hpp"

#include <atomic>

namespace gov {

// A first-in, first-out list, linked through T::link.
template <class T>
class Fifo {
public:
  [[nodiscard]] bool empty() const { return head_ == nullptr; }
  [[nodiscard]] T *front() const { return head_; }

  void push(T *item) {
    item->link = nullptr;
    attach(item, item);
  }

  T *pop() {
    T *item = head_;
    if (item)
      head_ = static_cast<T *>(item->link);
    return item;
  }

  // Moves all of `other` to the end.
  void append(Fifo &other) {
    if (!other.empty())
      attach(std::exchange(other.head_, nullptr), other.tail_);
  }

private:
  void attach(T *first, T *last) {
    if (head_)
      tail_->link = first;
    else
      head_ = first;
    tail_ = last;
  }

  T *head_ = nullptr;
  T *tail_ = nullptr;
};

// Owns objects that are recycled but never removed, so any thread may walk it with no lock.
// Linked through T::older.
template <class T>
class AppendOnlyList : Immovable {
public:
  class Iterator {
  public:
    explicit Iterator(T *item) : item_(item) {}
    T &operator*() const { return *item_; }
    void operator++() { item_ = item_->older; }
    bool operator==(const Iterator &) const = default;

  private:
    T *item_;
  };

  ~AppendOnlyList() {
    for (T *item = newest_; item;)
      delete std::exchange(item, item->older);
  }

  T &adopt(T *item) {
    item->older = newest_;
    while (!newest_.compare_exchange_weak(item->older, item)) {
    }
    return *item;
  }

  [[nodiscard]] Iterator begin() const { return Iterator(newest_); }
  [[nodiscard]] Iterator end() const { return Iterator(nullptr); }

private:
  std::atomic<T *> newest_{nullptr};
};

} // namespace gov
