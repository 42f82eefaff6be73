/* A gate holds a stream shut with a host function. There is one, since the driver may run host
 * functions one at a time. A watchdog opens it after twenty seconds and fails the test, and it is
 * opened when the test ends, so that a failure cannot hang. */
#ifndef GOV_TESTS_GATE_H
#define GOV_TESTS_GATE_H

#include "driver.h"

/* These return once the stream is held. */
void close_gate(gov_stream *stream);
void close_raw_gate(CUstream stream);

void open_gate(void);
/* Lets the gate open by itself, for a test that is about to block. */
void open_gate_in(unsigned milliseconds);
bool gate_is_shut(void);

#endif
