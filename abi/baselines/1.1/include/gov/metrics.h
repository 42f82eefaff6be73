/* Metrics: listing budgets and tags, counting what claims have met, and writing all of that in
 * Prometheus's text format. */
#ifndef GOV_METRICS_H
#define GOV_METRICS_H

#include "report.h"
#include "tag.h"

/* What claims have met, since a budget or a provider was made. Since 1.1. */
typedef struct gov_claim_counts {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t refusals;
  uint64_t waits;           /* claims that have begun to wait, whatever became of them */
  uint64_t reclaimed_bytes; /* that reclaimers said they gave; it stops at UINT64_MAX */
} gov_claim_counts;

/* What to write metrics of. An array may be null if its count is 0, and may have repeats.
 * Since 1.1. */
typedef struct gov_metrics_request {
  uint32_t struct_size;
  uint32_t reserved;          /* must be 0 */
  gov_budget *const *budgets; /* each with all the budgets under it */
  uint64_t budget_count;
  gov_provider *const *providers; /* each with its tags, its own budget and those under that */
  uint64_t provider_count;
} gov_metrics_request;

GOV_BEGIN_DECLS

/* Lists the budgets directly under one, oldest first, providers' own included. It stores how many
 * there are in `count`, and the first `capacity` of them in `out`, which may be null if that is 0.
 * The caller owns one reference to each budget that was stored. Since 1.1. */
GOV_API gov_status gov_budget_list_children(const gov_budget *budget, gov_budget **out,
                                            size_t capacity, size_t *count, gov_error *error);

/* Reads the counts of this very budget, without those under it. A refusal or a wait counts at the
 * budget whose limit or queue stood in the way, or else at the provider's own. Reclaimed bytes
 * count at the reclaimer's budget. Since 1.1. */
GOV_API gov_status gov_budget_read_counts(const gov_budget *budget, gov_claim_counts *out,
                                          gov_error *error);

/* Lists the tags under which a provider has a live buffer or a count, in rising order. `out`,
 * `capacity` and `count` are as above; a capacity of GOV_MAX_TAGS is always enough. Since 1.1. */
GOV_API gov_status gov_provider_list_tags(gov_provider *provider, gov_tag *out, size_t capacity,
                                          size_t *count, gov_error *error);

/* Reads the counts of a provider's claims that had this tag. Their reclaimed bytes are what
 * reclaimers gave for them. Since 1.1. */
GOV_API gov_status gov_provider_tag_counts(gov_provider *provider, gov_tag tag,
                                           gov_claim_counts *out, gov_error *error);

/* Gives metrics in version 0.0.4 of Prometheus's text format, for gov_text_free. The text is UTF-8
 * whatever the names hold. Each metric may appear only once in a response, so ask for all budgets
 * and providers in one call. Later versions add metrics. Since 1.1. */
GOV_API gov_status gov_metrics_text(const gov_metrics_request *request, char **out,
                                    gov_error *error);

GOV_END_DECLS

#endif
