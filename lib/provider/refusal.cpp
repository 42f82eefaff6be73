// A refusal: its message, its figures, and the report that is kept of it.
#include "provider/report.hpp"

namespace gov {

void Provider::note_refusal(const Request &request, const Claim &claim, const Shortage &shortage,
                            const gov_error &error) noexcept {
  const gov_shortfall figures = claim.describe(request.bytes, shortage, count().pending_bytes);
  trace_.log(TraceLog::Action::failure, 0, request.bytes, request.stream, request.tag);
  // The refusal stands whatever becomes of its report.
  succeeds([&] {
    const Report::Refusal refusal{request, claim, shortage, error, figures};
    std::string text = Report::write(*this, &refusal);
    const std::scoped_lock lock(settings_mutex_);
    last_refusal_.swap(text);
    if (!refusal_path_.empty())
      replace_file(refusal_path_, last_refusal_);
  });
}

void Provider::refuse(const Request &request, const Claim &claim, const Shortage &shortage) {
  const gov_stats now = count();
  const gov_shortfall figures = claim.describe(request.bytes, shortage, now.pending_bytes);
  const DeviceName device(id_);
  const gov_status status = shortage.status();
  std::string advice = claim.advice();
  advice += now.pending_bytes != 0 && advice.empty() ? "free buffers, let the streams catch up"
                                                     : "free buffers";
  Error error{};
  if (shortage.of == Shortage::Of::addresses)
    error = make_error(status, 0,
                       "%" PRIu64 " bytes aligned to %" PRIu64
                       " do not fit in what is left of the %" PRIu64
                       " bytes of address space reserved on %s; free buffers or ask for less",
                       request.bytes, request.align, arena_.capacity(), device.text);
  else if (shortage.of == Shortage::Of::turn)
    error = make_error(status, 0,
                       "%" PRIu64
                       " bytes are behind an earlier claim that waits at the limit of `%.100s`"
                       "; wait longer, or give memory back",
                       request.bytes, figures.budget);
  else if (shortage.of == Shortage::Of::budget)
    error = make_error(
        status, 0,
        "%" PRIu64 " bytes need %" PRIu64 " more than the limit of `%.100s` allows: %" PRIu64
        " of %" PRIu64 " bytes are committed, and this provider on %s has %" PRIu64
        " live, %" PRIu64 " pending and %" PRIu64 " held by graphs; %s or raise the limit",
        request.bytes, shortage.missing, figures.budget, figures.committed_bytes,
        figures.limit_bytes, device.text, now.live_bytes, now.pending_bytes, now.graph_bytes,
        advice.c_str());
  else
    error =
        make_error(status, 0,
                   "%" PRIu64 " bytes need %" PRIu64 " more than the device allows: %" PRIu64
                   " of %" PRIu64 " bytes are committed on %s, with %" PRIu64 " live, %" PRIu64
                   " pending and %" PRIu64 " held by graphs; %s or make room outside this provider",
                   request.bytes, shortage.missing, now.committed_bytes, pages_.total_bytes(),
                   device.text, now.live_bytes, now.pending_bytes, now.graph_bytes, advice.c_str());
  note_refusal(request, claim, shortage, error);
  throw Error(error);
}

std::string Provider::report() { return Report::write(*this, nullptr); }

std::string Provider::last_refusal() {
  const std::scoped_lock lock(settings_mutex_);
  return last_refusal_;
}

} // namespace gov
