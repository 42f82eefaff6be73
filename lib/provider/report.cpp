#include "provider/report.hpp"

#include "provider/tags.hpp"

#include <gov/report.h>

#include <map>

namespace gov {
namespace {

// These keep a report short, and the time for which it holds every lock.
constexpr size_t most_segments = 4096;
constexpr size_t most_blocks = 32768;

struct Segment {
  Range range;
  std::string_view state;
  gov_tag tag = 0;
  uint64_t blocks = 1;
};

} // namespace

void Provider::Report::write_tag(gov_tag tag) {
  json_.number("tag", tag);
  json_.text_or_null("tag_name", tag_name(tag));
}

void Provider::Report::write_refusal(const Refusal &refusal) {
  const gov_status status = refusal.shortage.status();
  json_.text("status", gov_status_name(refusal.error.status));
  json_.text("message", refusal.error.message);
  json_.object("request", [&] {
    json_.text("kind", refusal.request.purpose);
    json_.number("bytes", refusal.request.bytes);
    json_.number("align", refusal.request.align);
    write_tag(refusal.request.tag);
    if (const Stream *stream = refusal.request.stream)
      json_.address("stream", static_cast<uint64_t>(stream->handle()));
    else
      json_.null("stream");
    json_.flag("may_reclaim", refusal.request.terms.may_reclaim);
  });
  const char *by = provider_.commits_on_demand() ? "device" : "allocator";
  if (status == GOV_ERROR_OVER_BUDGET)
    by = refusal.shortage.of == Shortage::Of::turn ? "queue" : "budget";
  json_.text("refused_by", status == GOV_ERROR_OUT_OF_ADDRESS_SPACE ? "address_space" : by);
  json_.text_or_null("budget", status == GOV_ERROR_OVER_BUDGET ? refusal.figures.budget : nullptr);
  json_.number("used_bytes", refusal.figures.committed_bytes);
  json_.number("limit_bytes", refusal.figures.limit_bytes);
  json_.number("missing_bytes", refusal.shortage.missing);
  json_.number("waited_ns", refusal.claim.waited_ns());
  json_.array("reclaimers", [&] {
    for (const Claim::Answer &answer : refusal.claim.answers()) {
      json_.object(nullptr, [&] {
        json_.text("name", answer.reclaimer);
        json_.number("calls", answer.calls);
        json_.number("wanted_bytes", answer.wanted);
        json_.number("given_bytes", answer.given);
      });
    }
  });
}

void Provider::Report::write_bytes(const gov_stats &stats) {
  const uint64_t idle = std::min(stats.idle_bytes, provider_.arena_.releasable_bytes());
  json_.number("limit", stats.limit_bytes);
  json_.number("committed", stats.committed_bytes);
  json_.number("live", stats.live_bytes);
  json_.number("pending", stats.pending_bytes);
  json_.number("graph", stats.graph_bytes);
  json_.number("idle", idle);
  json_.number("stranded", stats.idle_bytes - idle);
  json_.number("quarantined", stats.quarantined_bytes);
  json_.number("rounding", excess(stats.committed_bytes, stats.live_bytes + stats.pending_bytes +
                                                             stats.graph_bytes + stats.idle_bytes +
                                                             stats.quarantined_bytes));
  json_.number("peak_committed", stats.peak_committed_bytes);
  json_.number("peak_live", stats.peak_live_bytes);
  json_.number("device_total", provider_.pages_.total_bytes());
  if (uint64_t free = 0; succeeds([&] { free = provider_.pages_.free_bytes(); }))
    json_.number("device_free", free);
  else
    json_.null("device_free");
}

void Provider::Report::write_counts(const gov_stats &stats) {
  json_.number("live_buffers", stats.live_buffers);
  json_.number("allocations", stats.allocations);
  json_.number("frees", stats.frees);
  json_.number("pages_moved", stats.pages_moved);
  json_.number("trace_rows_dropped", stats.trace_rows_dropped);
}

void Provider::Report::write_tags() {
  std::vector<Tally> sums(GOV_MAX_TAGS);
  provider_.lanes_.each_locked([&](const Lane &lane) {
    for (gov_tag tag = 0; tag < lane.ledger.tag_bound(); ++tag) {
      sums[tag].bytes += lane.ledger.under(tag).bytes;
      sums[tag].buffers += lane.ledger.under(tag).buffers;
    }
  });
  for (gov_tag tag = 0; tag < sums.size(); ++tag) {
    if (sums[tag].buffers == 0)
      continue;
    json_.object(nullptr, [&] {
      write_tag(tag);
      json_.number("live_bytes", sums[tag].bytes);
      json_.number("live_buffers", sums[tag].buffers);
    });
  }
}

void Provider::Report::write_streams() {
  struct Waiting {
    uint64_t bytes = 0;
    uint64_t since_ns = UINT64_MAX;
  };
  std::map<const Timeline *, Waiting> waiting;
  const auto add = [&](const Timeline &timeline, uint64_t bytes, uint64_t since_ns) {
    Waiting &sum = waiting[&timeline];
    sum = {sum.bytes + bytes, bytes == 0 ? sum.since_ns : std::min(sum.since_ns, since_ns)};
  };
  const auto add_holds = [&](const WaitList &holds, uint64_t bytes, uint64_t since_ns) {
    holds.each(
        [&](const WaitPoint &hold) { add(*hold.timeline, hold.reached() ? 0 : bytes, since_ns); });
  };
  provider_.queue_.each_waiting(
      [&](const Block &block) { add_holds(block.holds, block.size, block.bytes); });
  provider_.regions_.each_retiring(add_holds);

  const auto write = [&](Lane &lane, bool has_stream) {
    std::unique_lock lock(lane.lock);
    const uint64_t live = lane.ledger.live_bytes();
    add(lane.timeline, lane.pending_bytes(), lane.pending_since_ns);
    lock.unlock();
    const Waiting pending = waiting[&lane.timeline];
    if (live == 0 && pending.bytes == 0)
      return;
    json_.object(nullptr, [&] {
      const Timeline &own = lane.timeline;
      if (!has_stream || own.is_graph())
        json_.null("stream");
      else
        json_.address("stream", static_cast<uint64_t>(lane.timeline.handle()));
      const char *kind = own.is_graph() ? "graph" : own.is_open() ? "stream" : "released";
      json_.text("kind", has_stream ? kind : "none");
      json_.number("live_bytes", live);
      json_.number("pending_bytes", pending.bytes);
      json_.number("pending_age_ns", excess(now_ns(), pending.since_ns));
    });
  };
  for (Lane &lane : provider_.lanes_)
    write(lane, true);
  write(provider_.lanes_.idle(), false);
}

void Provider::Report::write_budgets() {
  for (const Budget::Figures &budget : provider_.budget_.survey()) {
    json_.object(nullptr, [&] {
      json_.text("name", budget.name);
      json_.number("depth", budget.depth);
      json_.number("limit_bytes", budget.stats.limit_bytes);
      json_.number("floor_bytes", budget.stats.floor_bytes);
      json_.number("used_bytes", budget.stats.used_bytes);
      json_.number("leased_bytes", budget.stats.leased_bytes);
      json_.number("waiters", budget.stats.waiters);
    });
  }
}

void Provider::Report::write_map() {
  std::vector<Segment> segments;
  segments.reserve(most_segments);
  size_t blocks = 0;
  bool complete = true;
  const auto add = [&](Range range, const Block &block) {
    const FreeIndex *index = block.index;
    const bool idle = index && index == &provider_.lanes_.idle().free[block.size_class];
    const bool live = block.id != 0;
    const Segment next{range,
                       live   ? "live"
                       : idle ? "idle"
                              : "pending",
                       live ? block.tag : gov_tag{}};
    Segment *last = segments.empty() ? nullptr : &segments.back();
    if (last && last->range.end == next.range.begin && last->state == next.state &&
        last->tag == next.tag)
      *last = {{last->range.begin, next.range.end}, next.state, next.tag, last->blocks + 1};
    else if (segments.size() < most_segments)
      segments.push_back(next);
    else
      complete = false;
    return complete = complete && ++blocks < most_blocks;
  };
  provider_.lanes_.with_all_locked([&] { provider_.arena_.each_block(add); });
  provider_.regions_.each_mapped(
      [&](Range range, gov_tag tag) { segments.push_back({range, "region", tag}); });

  json_.flag("map_is_complete", complete);
  json_.array("map", [&] {
    for (const Segment &segment : segments) {
      json_.object(nullptr, [&] {
        json_.address("address", segment.range.begin);
        json_.number("bytes", segment.range.size());
        json_.text("state", segment.state);
        json_.number("tag", segment.tag);
        json_.number("blocks", segment.blocks);
      });
    }
  });
}

std::string Provider::Report::write(Provider &provider, const Refusal *refusal) {
  // Completed frees become idle, so that the pages among them can be counted.
  provider.advance_all();
  if (provider.arena_.is_built())
    provider.arena_.collect_all();
  const gov_stats stats = provider.count();
  Report report(provider);
  Json &json = report.json_;
  json.object(nullptr, [&] {
    json.text("format", "gov-report");
    json.number("format_version", GOV_REPORT_FORMAT_VERSION);
    json.number("unix_time", static_cast<uint64_t>(time(nullptr)));
    json.text("provider", provider.budget_.name());
    json.text("device", provider.id_.kind == GOV_DEVICE_HOST
                            ? "host"
                            : "cuda:" + std::to_string(provider.id_.ordinal));
    json.flag("pinned", provider.pinned_);
    json.flag("injected", !provider.commits_on_demand());
    json.flag("asleep", provider.is_asleep());
    if (refusal)
      json.object("refusal", [&] { report.write_refusal(*refusal); });
    else
      json.null("refusal");
    json.object("bytes", [&] { report.write_bytes(stats); });
    json.object("counts", [&] { report.write_counts(stats); });
    json.array("tags", [&] { report.write_tags(); });
    json.array("streams", [&] { report.write_streams(); });
    json.array("budgets", [&] { report.write_budgets(); });
    report.write_map();
  });
  return std::move(json).finish();
}

} // namespace gov
