/* Linked into a copy of the command, where it takes the place of the library's function: a device
 * that loses what is written to it. */
#include <gov/gov.h>

gov_status gov_stream_upload(gov_stream *stream, const gov_buffer *to, uint64_t to_offset,
                             const void *from, uint64_t bytes, gov_error *error) {
  (void)from;
  return gov_stream_fill(stream, to, to_offset, 0, bytes, error);
}
