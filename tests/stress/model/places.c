/* Whether a new buffer may be where it is: by its addresses, and by the memory under them. */
#include "model.h"

#include <inttypes.h>

/* Where the host can reach the device's memory, it signs each buffer at these intervals, in a word
 * that no probe visits. A signature shows whose memory a buffer has, whatever its address. */
static const uint64_t signature_step = 256 * KiB, signature_offset = 4;

/* Not reset with the model, since a pool's memory keeps the signatures of earlier episodes. */
static uint32_t signatures_made;

static void check_over(const struct buffer *old, const gov_buffer *made, struct track *track) {
  const bool captured = track && track == model.capturing;
  const bool own_scratch = captured && old->born_in == graph_bit(model.captured);
  if (old->state == LIVE || (old->graphs != 0 && !own_scratch))
    failed(__FILE__, __LINE__, "%" PRIu64 " bytes at %#" PRIx64 " lie over %s at %#" PRIx64,
           made->bytes, made->address, old->state == LIVE ? "a live buffer" : "a graph's",
           old->buffer.address);
  if (own_scratch)
    count_event(REUSE_IN_CAPTURE);
  /* A graph can be replayed on any stream. */
  require_behind(captured ? NULL : track, &old->touched, made);
}

static bool share_addresses(const gov_buffer *a, const gov_buffer *b) {
  return a->address < b->address + (b->bytes ? b->bytes : 1) &&
         b->address < a->address + (a->bytes ? a->bytes : 1);
}

void check_addresses(const gov_buffer *made, struct track *track) {
  EACH(buffer, old, model.buffers)
    if (old->state != UNUSED && share_addresses(&old->buffer, made))
      check_over(old, made, track);
}

void check_memory(struct buffer *buffer, struct track *track) {
  if (running_on(CUDA))
    return;
  const gov_buffer *made = &buffer->buffer;
  buffer->signature = ++signatures_made * 256 + (uint32_t)(buffer - model.buffers);
  const uint64_t first = (made->address + signature_step - 1) / signature_step * signature_step;
  for (uint64_t at = first + signature_offset; at + 4 <= made->address + made->bytes;
       at += signature_step) {
    uint32_t *word = (uint32_t *)at;
    const struct buffer *old = &model.buffers[*word % 256 % BUFFERS];
    const bool is_signed = *word != 0 && old->signature == *word;
    if (is_signed && old->state != UNUSED && !share_addresses(&old->buffer, made)) {
      note("that is the memory of %#" PRIx64, old->buffer.address);
      check_over(old, made, track);
      if (!has_run(&old->touched))
        count_event(REUSE_AT_ANOTHER_ADDRESS);
    }
    *word = buffer->signature;
  }
}
