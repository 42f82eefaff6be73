/* Streams: queues of work that run in order. */
#ifndef GOV_STREAM_H
#define GOV_STREAM_H

#include "status.h"

/* A promise that the stream is never captured into a graph. It saves a driver call in each
 * allocation and free, and lets one event cover many frees. */
#define GOV_STREAM_NO_CAPTURE 0x1U
/* Frees with no stream wait behind this one too, as they do behind the provider's own. */
#define GOV_STREAM_GUARDS_FREES 0x2U
/* A promise that the stream is only ever captured between gov_provider_begin_capture and
 * gov_provider_end_capture on its provider. At all other times it is as fast as a stream with
 * GOV_STREAM_NO_CAPTURE. Since 1.1. */
#define GOV_STREAM_ANNOUNCES_CAPTURES 0x4U
/* For gov_stream_borrow only: a promise that the handle outlives the provider. Since 1.1. */
#define GOV_STREAM_LASTING 0x8U

/* A CUstream or cudaStream_t as a number. On the host device, an opaque number. */
typedef uint64_t gov_native_stream;

/* A point in one stream's work. It is a plain number, with nothing to release. 0 is complete,
 * and a later point has a larger number. */
typedef uint64_t gov_completion;

GOV_BEGIN_DECLS

/* Makes a non-blocking stream, of which the caller owns one reference. It keeps the provider alive.
 * Since 1.0. */
GOV_API gov_status gov_stream_create(gov_provider *provider, uint32_t flags, gov_stream **out,
                                     gov_error *error);

/* Wraps another runtime's stream, which must be in the device's primary context. 0 is CUDA's legacy
 * stream. CU_STREAM_PER_THREAD is the calling thread's stream: other threads can free on the result
 * and release it, but must import their own to queue work. The host device takes the native handles
 * of its own live streams.
 *
 * `release_owner` may be null. It is called with `owner` once gov is done with the handle, and only
 * if the import succeeded. Without it, keep the handle alive until the last release has returned;
 * and if that is in a host function, until a gov_provider_wait_idle after it.
 * Errors: WRONG_DEVICE. Since 1.0. */
GOV_API gov_status gov_stream_import(gov_provider *provider, gov_native_stream native,
                                     uint32_t flags, void (*release_owner)(void *owner),
                                     void *owner, gov_stream **out, gov_error *error);

/* Gives a new reference to the provider's stream for a raw handle. It is for a host that is handed
 * handles and does not know how long they live, as a framework's allocator is. Outside captures,
 * the same native stream gives the same gov_stream each time, so it reuses its own frees at once.
 *
 * The handle must be alive during this call, and during the allocation, recorded use or other work
 * that follows it. Borrow again before each of those. Frees and gov_stream_release never touch the
 * handle, so it may be destroyed, or be given to another stream, before them. Other streams can
 * have such a free once the handle has been borrowed again, or the whole device has been waited
 * for. gov does that, with no time-out: when memory runs short or piles up; in
 * gov_provider_wait_idle, a close and a sleep; on its own thread after the provider's last release;
 * and in this call once many streams have died. That would break a capture, and gov cannot ask such
 * a handle whether it has one, so announce each with gov_provider_begin_capture.
 *
 * Such a stream takes no flags, and works only with its own provider. A free on it does not order
 * it behind the allocating stream, and does not see its capture. During a capture the handle gives
 * another gov_stream, which reuses none of its frees except in a pool.
 *
 * None of that applies to CUDA's legacy stream, or to a handle that has once been borrowed with
 * GOV_STREAM_LASTING. Those are imported for good, with the flags of that first call. The legacy
 * stream always has GOV_STREAM_NO_CAPTURE. CU_STREAM_PER_THREAD is the calling thread's stream. It
 * never lasts, and its flags are ignored. Errors: WRONG_DEVICE. Since 1.1. */
GOV_API gov_status gov_stream_borrow(gov_provider *provider, gov_native_stream native,
                                     uint32_t flags, gov_stream **out, gov_error *error);

/* Announces that a capture is about to begin, on any stream. Until the matching end, gov looks for
 * captures on the provider's streams that have GOV_STREAM_ANNOUNCES_CAPTURES, and never waits for
 * the whole device. If such a wait is under way, this waits for it. Announcements are counted, so
 * they may overlap. Errors: WOULD_DEADLOCK. Since 1.1. */
GOV_API gov_status gov_provider_begin_capture(gov_provider *provider, gov_error *error);

/* Ends one announcement, after its capture has ended or failed.
 * Errors: INVALID_ARGUMENT if there is none; WOULD_DEADLOCK. Since 1.1. */
GOV_API gov_status gov_provider_end_capture(gov_provider *provider, gov_error *error);

/* The provider's own two streams, or null for null. They share its reference count, and the caller
 * gets no new reference. Since 1.0. */
GOV_API gov_stream *gov_provider_compute_stream(gov_provider *provider);
GOV_API gov_stream *gov_provider_copy_stream(gov_provider *provider);

/* The handle to give to another runtime, good while the stream is; 0 for null. Since 1.0. */
GOV_API gov_native_stream gov_stream_native(const gov_stream *stream);

/* Orders later work on `stream` behind the work queued so far on `behind`, which may belong to any
 * provider of the same device. Errors: WRONG_DEVICE; CAPTURING if `stream` is in a capture that
 * `behind` is not, or if `behind` is capturing and the flags of `stream` promise that it is not
 * captured now. Since 1.0. */
GOV_API gov_status gov_stream_join(gov_stream *stream, gov_stream *behind, gov_error *error);

/* Queues a host function, which holds up the stream until it returns. The driver may run all of a
 * process's host functions one at a time, and skips them on a lost device. It may make no driver
 * call, so gov takes frees and releases from it and gives WOULD_DEADLOCK for calls that need the
 * device. Since 1.0. */
GOV_API gov_status gov_stream_launch_host(gov_stream *stream, void (*function)(void *),
                                          void *argument, gov_error *error);

/* Waits for the work queued so far. Errors: CAPTURING, WOULD_DEADLOCK. Since 1.0. */
GOV_API gov_status gov_stream_synchronize(gov_stream *stream, gov_error *error);

/* Gives the completion of the work queued so far. With more than 64 outstanding on a stream, the
 * newest may also cover later work. Errors: CAPTURING. Since 1.0. */
GOV_API gov_status gov_stream_mark(gov_stream *stream, gov_completion *out, gov_error *error);

/* Sets `done` to 1 if the stream has reached one of its completions, or to 0. Since 1.0. */
GOV_API gov_status gov_stream_query(gov_stream *stream, gov_completion completion, int32_t *done,
                                    gov_error *error);

/* Waits for one of the stream's completions, and not for later work. Errors: TIMEOUT. Since 1.0. */
GOV_API gov_status gov_stream_wait(gov_stream *stream, gov_completion completion,
                                   uint64_t timeout_ns, gov_error *error);

/* Adds a reference. Null is ignored. Since 1.0. */
GOV_API void gov_stream_retain(gov_stream *stream);

/* Drops a reference. Null is ignored. Queued work still runs, and buffers stay good. Do not drop
 * the last one while an imported stream with no `release_owner` is capturing: gov then cannot see
 * its earlier work end, and holds that work's memory until the next waiting free. Since 1.0. */
GOV_API void gov_stream_release(gov_stream *stream);

GOV_END_DECLS

#endif
