/* Frees and releases that are made from a host function, where gov cannot call the driver. The
 * model's thread waits for each, so the validators still find the library at rest. */
#include "model.h"

#include <unistd.h>

struct call {
  void (*function)(void *);
  void *argument;
  atomic_bool has_returned;
};

static void run_call(void *pointer) {
  struct call *call = pointer;
  call->function(call->argument);
  call->has_returned = true;
}

struct track *choose_host_function_track(void) {
  if (!one_in(model.capturing ? 3 : 12))
    return NULL;
  struct track *track = choose_running_track();
  return track && !is_held_up(track) ? track : NULL;
}

void call_from(const struct track *track, void (*function)(void *), void *argument) {
  if (!track) {
    function(argument);
    return;
  }
  note("in a host function on %u", index_of(track));
  count_event(model.capturing ? HOST_FUNCTION_IN_CAPTURE : HOST_FUNCTION);
  static struct call call; /* not on the stack, since it can outlive a failure */
  call = (struct call){function, argument, false};
  OK(gov_stream_launch_host(track->stream, run_call, &call, &error));
  for (const uint64_t give_up = now_ns() + 20000 * MS; !call.has_returned; usleep(10))
    if (now_ns() > give_up)
      failed(__FILE__, __LINE__, "a host function on stream %u never returned", index_of(track));
}
