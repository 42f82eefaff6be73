// The entry points of <gov/stream.h> make, order and wait for streams. The stream does the locking.
#include "capi/call.hpp"

using namespace gov;

namespace {

void check_stream_flags(uint32_t flags, uint32_t also_known = 0) {
  constexpr uint32_t both = GOV_STREAM_NO_CAPTURE | GOV_STREAM_ANNOUNCES_CAPTURES;
  check_flags(flags, both | GOV_STREAM_GUARDS_FREES | also_known, "flags");
  if ((flags & both) == both)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "`flags` has GOV_STREAM_ANNOUNCES_CAPTURES, but GOV_STREAM_NO_CAPTURE allows none");
}

} // namespace

gov_status gov_stream_create(gov_provider *provider, uint32_t flags, gov_stream **out,
                             gov_error *error) {
  return guard_device(__func__, error, [&] {
    gov_stream *&stream = required(out, "out");
    check_stream_flags(flags);
    stream = &Stream::create(unwrap(provider), flags);
  });
}

gov_status gov_stream_import(gov_provider *provider, gov_native_stream native, uint32_t flags,
                             void (*release_owner)(void *), void *owner, gov_stream **out,
                             gov_error *error) {
  return guard_device(__func__, error, [&] {
    gov_stream *&stream = required(out, "out");
    check_stream_flags(flags);
    stream = &Stream::import(unwrap(provider), StreamHandle{native}, flags, {release_owner, owner});
  });
}

gov_status gov_stream_borrow(gov_provider *provider, gov_native_stream native, uint32_t flags,
                             gov_stream **out, gov_error *error) {
  return guard_device(__func__, error, [&] {
    gov_stream *&stream = required(out, "out");
    check_stream_flags(flags, GOV_STREAM_LASTING);
    stream = &unwrap(provider).borrowed.borrow(StreamHandle{native}, flags);
  });
}

// The frees so far get their fences first. Afterwards, only calls on their streams could do that.
gov_status gov_provider_begin_capture(gov_provider *provider, gov_error *error) {
  return guard_device(__func__, error, [&] {
    unwrap(provider).frees.advance();
    unwrap(provider).timelines.begin_capture();
  });
}

gov_status gov_provider_end_capture(gov_provider *provider, gov_error *error) {
  return guard_device(__func__, error, [&] { unwrap(provider).timelines.end_capture(); });
}

gov_stream *gov_provider_compute_stream(gov_provider *provider) {
  return provider ? &static_cast<Provider *>(provider)->compute_stream : nullptr;
}

gov_stream *gov_provider_copy_stream(gov_provider *provider) {
  return provider ? &static_cast<Provider *>(provider)->copy_stream : nullptr;
}

gov_native_stream gov_stream_native(const gov_stream *stream) {
  if (!stream)
    return 0;
  const auto &self = static_cast<const Stream &>(*stream);
  self.allow_captures();
  return static_cast<gov_native_stream>(self.handle());
}

gov_status gov_stream_join(gov_stream *stream, gov_stream *behind, gov_error *error) {
  return guard(__func__, error, [&] { unwrap(stream).join(unwrap(behind, "behind")); });
}

gov_status gov_stream_launch_host(gov_stream *stream, void (*function)(void *), void *argument,
                                  gov_error *error) {
  return guard(__func__, error,
               [&] { unwrap(stream).launch_host(required(function, "function"), argument); });
}

gov_status gov_stream_synchronize(gov_stream *stream, gov_error *error) {
  return guard(__func__, error, [&] { unwrap(stream).synchronize(); });
}

gov_status gov_stream_mark(gov_stream *stream, gov_completion *out, gov_error *error) {
  return guard(__func__, error, [&] {
    gov_completion &completion = required(out, "out");
    completion = unwrap(stream).mark();
  });
}

gov_status gov_stream_query(gov_stream *stream, gov_completion completion, int32_t *done,
                            gov_error *error) {
  return guard(__func__, error,
               [&] { required(done, "done") = unwrap(stream).has_reached(completion) ? 1 : 0; });
}

gov_status gov_stream_wait(gov_stream *stream, gov_completion completion, uint64_t timeout_ns,
                           gov_error *error) {
  return guard(__func__, error, [&] { unwrap(stream).wait(completion, timeout_ns); });
}

void gov_stream_retain(gov_stream *stream) { retain<Stream>(stream); }

void gov_stream_release(gov_stream *stream) { release<Stream>(stream); }
