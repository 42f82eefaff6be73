// A small ONNX model, written straight in the wire format of protocol buffers:
// y = relu(x * weights[0]) * weights[1], for any number of rows of x.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace model {

constexpr std::size_t inputs = 32, hidden = 256, outputs = 16;
constexpr std::size_t weight_bytes = (inputs * hidden + hidden * outputs) * sizeof(float);

// Small whole numbers, so that every sum is exact in any order.
inline std::vector<float> matrix(std::size_t rows, std::size_t columns) {
  std::vector<float> values(rows * columns);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>((i * i + i / columns) % 7) - 3;
  return values;
}

inline std::vector<float> times(const std::vector<float> &left, std::size_t inner,
                                std::size_t columns) {
  const std::vector<float> right = matrix(inner, columns);
  std::vector<float> product(left.size() / inner * columns);
  for (std::size_t i = 0; i < product.size(); ++i)
    for (std::size_t k = 0; k < inner; ++k)
      product[i] += left[i / columns * inner + k] * right[k * columns + i % columns];
  return product;
}

inline std::vector<float> expected(const std::vector<float> &x) {
  std::vector<float> middle = times(x, inputs, hidden);
  for (float &value : middle)
    value = std::max(value, 0.0F);
  return times(middle, hidden, outputs);
}

inline std::string varint(std::uint64_t value) {
  std::string out;
  for (; value >= 0x80; value >>= 7U)
    out += static_cast<char>(value | 0x80U);
  return out + static_cast<char>(value);
}

inline std::string field(unsigned number, std::uint64_t value) {
  return varint(number << 3U) + varint(value);
}

inline std::string field(unsigned number, const std::string &bytes) {
  return varint(number << 3U | 2U) + varint(bytes.size()) + bytes;
}

// The field numbers from here on are those of onnx.proto.
constexpr std::uint64_t float_type = 1;

inline std::string weights(const char *name, std::size_t rows, std::size_t columns) {
  const std::vector<float> values = matrix(rows, columns);
  return field(1, rows) + field(1, columns) + field(2, float_type) + field(8, name) +
         field(9, {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(float)});
}

inline std::string rows_of(const char *name, std::size_t columns) {
  const std::string shape = field(1, field(2, "rows")) + field(1, field(1, columns));
  return field(1, name) + field(2, field(1, field(1, float_type) + field(2, shape)));
}

inline std::string node(const char *type, const std::vector<std::string> &from, const char *to) {
  std::string out = field(2, to) + field(4, type);
  for (const std::string &name : from)
    out += field(1, name);
  return out;
}

inline std::string serialized() {
  const std::string graph =
      field(1, node("MatMul", {"x", "w0"}, "a")) + field(1, node("Relu", {"a"}, "b")) +
      field(1, node("MatMul", {"b", "w1"}, "y")) + field(2, "two layers") +
      field(5, weights("w0", inputs, hidden)) + field(5, weights("w1", hidden, outputs)) +
      field(11, rows_of("x", inputs)) + field(12, rows_of("y", outputs));
  constexpr std::uint64_t ir_version = 8, opset = 17;
  return field(1, ir_version) + field(7, graph) + field(8, field(2, opset));
}

} // namespace model
