/* Reports: where a provider's memory is, as JSON. */
#ifndef GOV_REPORT_H
#define GOV_REPORT_H

#include "status.h"

/* The report's "format_version". Keys are added without changing it. */
#define GOV_REPORT_FORMAT_VERSION 1U

#define GOV_REPORT_NOW 0U
/* As it was at the provider's latest OVER_BUDGET, OUT_OF_MEMORY or OUT_OF_ADDRESS_SPACE. */
#define GOV_REPORT_LAST_REFUSAL 1U

GOV_BEGIN_DECLS

/* Gives a report in UTF-8, for gov_text_free; or null, if a refusal is asked for and there has been
 * none. Since 1.0. */
GOV_API gov_status gov_provider_report(gov_provider *provider, uint32_t which, char **out,
                                       gov_error *error);

/* Frees text that gov gave out. Null is ignored. Since 1.0. */
GOV_API void gov_text_free(char *text);

GOV_END_DECLS

#endif
