// Json writes a document into a string. Whatever bytes a text has, it comes out as valid UTF-8. A
// Json object belongs to one thread.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gov {

class Json {
public:
  // `key` is null inside an array, and at the top.
  template <class Members>
  void object(const char *key, Members members) {
    nest(key, '{', members, '}');
  }
  template <class Items>
  void array(const char *key, Items items) {
    nest(key, '[', items, ']');
  }

  void text(const char *key, std::string_view value);
  void text_or_null(const char *key, const char *value);
  void number(const char *key, uint64_t value) { word(key, std::to_string(value)); }
  void flag(const char *key, bool value) { word(key, value ? "true" : "false"); }
  void null(const char *key) { word(key, "null"); }
  // Writes an address as a string, since many readers keep numbers as doubles.
  void address(const char *key, uint64_t value);

  std::string finish() && { return std::move(out_) + '\n'; }

private:
  template <class Body>
  void nest(const char *key, char open, Body body, char close) {
    word(key, {&open, 1});
    ++depth_;
    body();
    --depth_;
    if (depth_ < lined_depth && out_.back() != open)
      new_line();
    out_ += close;
  }

  // Values get a line each down to this depth. Anything deeper stays on its parent's line.
  static constexpr size_t lined_depth = 2;

  void word(const char *key, std::string_view value);
  void new_line() { out_.append("\n").append(2 * depth_, ' '); }

  std::string out_;
  size_t depth_ = 0;
};

} // namespace gov
