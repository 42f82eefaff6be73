// This file chooses how each copy of a batch goes: by the gather kernel, by the driver's batch
// call, by staging, or by itself. It has no shared state and takes no lock of its own.
#include "transfer/batch.hpp"

#include "policy/copies.hpp"
#include "runtime/discard.hpp"
#include "transfer/checked_batch.hpp"
#include "transfer/copy.hpp"
#include "transfer/stager.hpp"

#include <cstring>

namespace gov {
namespace {

bool suits_kernel(const Copy &copy) { return policy::suits_kernel(copy.to, copy.from, copy.bytes); }

CopyKind kind_of(const gov_batch &batch) {
  if (batch.direction == GOV_DIRECTION_WITHIN)
    return CopyKind::within;
  return batch.direction == GOV_DIRECTION_UPLOAD ? CopyKind::upload : CopyKind::download;
}

// Queues the copies that need no staging. On the fastest path, the small ones go to the gather
// kernel if there are enough of them. The rest go to the driver's batch call, or one by one where
// it has none. The other paths force one of these ways, as far as it applies.
void queue_pinned(Stream &stream, const gov_batch &batch, const CheckedBatch &checked) {
  Device &device = stream.device();
  const CopyKind kind = kind_of(batch);
  const bool fastest = batch.path == GOV_PATH_FASTEST;

  std::span<Copy> rest = checked.for_kernels();
  if (fastest || batch.path == GOV_PATH_KERNEL) {
    const size_t count =
        rest.size() - (fastest ? std::ranges::partition(rest, suits_kernel).size() : 0);
    if (count >= (fastest ? policy::fewest_for_kernel : 1) &&
        device.gather(stream.handle(), rest.first(count)))
      rest = rest.subspan(count);
  }
  for (const std::span<Copy> copies : {rest, std::span(checked.for_driver())}) {
    const bool together = fastest ? copies.size() > 1 : batch.path == GOV_PATH_DRIVER_BATCH;
    if (copies.empty() || (together && device.copy_batch(stream.handle(), copies)))
      continue;
    for (const Copy &copy : copies)
      device.copy(stream.handle(), kind, copy.to, copy.from, copy.bytes);
  }
}

void queue(Stream &stream, const gov_batch &batch, const CheckedBatch &checked) {
  queue_pinned(stream, batch, checked);
  checked.record_uses(stream);
  if (!checked.pageable().empty())
    copy_pageable(stream, kind_of(batch), checked.pageable());
}

// Runs an action that queues copies. If it throws, this waits for the stream first, so that a
// failed call leaves no copy in flight.
template <class Action>
void or_else_wait(Stream &stream, Action action) {
  AtScopeEnd drain(
      [&] { best_effort("waiting after a failed batch", [&] { stream.synchronize(); }); });
  action();
  drain.dismiss();
}

void queue_and_wait(Stream &stream, const gov_batch &batch, const CheckedBatch &checked) {
  stream.require_no_capture("a blocking or pageable batch");
  or_else_wait(stream, [&] { queue(stream, batch, checked); });
  stream.synchronize_uncaptured();
}

} // namespace

void transfer(Stream &stream, const gov_batch &batch) {
  stream.require_usable();
  if (const CheckedBatch checked(stream, batch); !checked.empty())
    queue_and_wait(stream, batch, checked);
}

void transfer_async(Stream &stream, const gov_batch &batch, Epoch *completion) {
  stream.require_usable();
  const CheckedBatch checked(stream, batch);
  Epoch end = 0;
  if (!checked.pageable().empty()) {
    queue_and_wait(stream, batch, checked);
  } else if (!checked.empty()) {
    if (completion)
      stream.require_no_capture("a completion");
    or_else_wait(stream, [&] {
      queue(stream, batch, checked);
      end = completion ? stream.mark() : 0;
    });
  }
  if (completion)
    *completion = end;
}

void transfer_kept(Stream &stream, const gov_batch &batch) {
  queue_pinned(stream, batch, CheckedBatch(stream, batch));
}

gov_buffer allocate_initialised(Provider &provider, const Request &request, const void *from) {
  Stream &stream = request.stream ? *request.stream : provider.copy_stream;
  if (from && !provider.is_pinned)
    stream.require_no_capture("waiting for the upload");
  const gov_buffer buffer = provider.allocate(request);
  AtScopeEnd undo([&] { discard(provider, buffer, request.stream); });
  if (provider.is_pinned && from) {
    std::memcpy(as_pointer(buffer.address), from, buffer.bytes);
  } else if (provider.is_pinned) {
    std::memset(as_pointer(buffer.address), 0, buffer.bytes);
  } else if (from) {
    const Copy copy{buffer.address, as_address(from), buffer.bytes};
    transfer(stream, {sizeof(gov_batch), GOV_BATCH_PAGEABLE, GOV_DIRECTION_UPLOAD, GOV_PATH_FASTEST,
                      &copy, 1, nullptr, 0});
  } else if (buffer.bytes != 0) {
    fill(stream, {buffer, 0, "out"}, 0, buffer.bytes);
    if (!request.stream)
      stream.synchronize();
  }
  undo.dismiss();
  return buffer;
}

} // namespace gov
