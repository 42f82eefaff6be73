// The entry points of <gov/copy.h> queue single copies and fills. The stream and its providers do
// the locking.
#include "capi/call.hpp"

#include "transfer/copy.hpp"

using namespace gov;

namespace {

Place place(const gov_buffer *buffer, uint64_t offset, const char *name) {
  return {required(buffer, name), offset, name};
}

} // namespace

gov_status gov_stream_upload(gov_stream *stream, const gov_buffer *to, uint64_t to_offset,
                             const void *from, uint64_t bytes, gov_error *error) {
  return guard(__func__, error,
               [&] { upload(unwrap(stream), place(to, to_offset, "to"), from, bytes); });
}

gov_status gov_stream_download(gov_stream *stream, void *to, const gov_buffer *from,
                               uint64_t from_offset, uint64_t bytes, gov_error *error) {
  return guard(__func__, error,
               [&] { download(unwrap(stream), to, place(from, from_offset, "from"), bytes); });
}

gov_status gov_stream_copy(gov_stream *stream, const gov_buffer *to, uint64_t to_offset,
                           const gov_buffer *from, uint64_t from_offset, uint64_t bytes,
                           gov_error *error) {
  return guard(__func__, error, [&] {
    copy_within(unwrap(stream), place(to, to_offset, "to"), place(from, from_offset, "from"),
                bytes);
  });
}

gov_status gov_stream_fill(gov_stream *stream, const gov_buffer *to, uint64_t to_offset,
                           uint8_t value, uint64_t bytes, gov_error *error) {
  return guard(__func__, error,
               [&] { fill(unwrap(stream), place(to, to_offset, "to"), value, bytes); });
}

gov_status gov_copy_between_devices(gov_stream *stream, gov_address to, const gov_device *to_device,
                                    gov_address from, const gov_device *from_device, uint64_t bytes,
                                    gov_error *error) {
  return guard_device(__func__, error, [&] {
    copy_between(unwrap(stream), {to, required(to_device, "to_device"), "to"},
                 {from, required(from_device, "from_device"), "from"}, bytes);
  });
}
