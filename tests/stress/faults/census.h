/* Figures that must come back to what they were. */
#ifndef GOV_TESTS_CENSUS_H
#define GOV_TESTS_CENSUS_H

#include "scene.h"

struct census {
  size_t count;
  const char *names[96];
  int64_t values[96];
};

/* What a caller can see of a scene, but for idle memory and the counts of calls. */
struct census visible_state(struct scene *s);
/* Fails unless a scene comes to look as it did. */
void require_unchanged(struct scene *s, const struct census *before);

/* What gov holds of the host's, with its threads first; and of the device's. */
struct census host_holdings(void);
struct census device_holdings(void);
/* Makes and releases a provider of the host device. */
void cycle_a_provider(void);
/* Fails unless each figure comes down to the baseline's, which then becomes the lower of them. */
void require_no_more(struct census (*take)(void), struct census *baseline);

/* Fails unless all that a cleared scene lent comes back and, if `refunded`, all its memory. */
void require_settled(struct scene *s, bool refunded);

#endif
