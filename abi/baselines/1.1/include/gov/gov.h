/* gov, a GPU memory governor. This header includes all the others.
 *
 * Rules for every function:
 *
 * - It works on any thread, with any CUDA context current or none, and leaves that as it was.
 * - It returns a status and takes a gov_error, which may be null and is written on failure only.
 *   A failed call changes nothing but the failure counters and the amount of idle memory.
 * - Besides the errors that it lists, it can give INVALID_ARGUMENT, OUT_OF_HOST_MEMORY, DRIVER,
 *   DEVICE_LOST and INTERNAL.
 * - It does not wait for the device unless it says so. A time-out is in nanoseconds: 0 polls, and
 *   GOV_FOREVER has no end.
 * - A struct that starts with struct_size can grow in later versions. Zero it, then set struct_size
 *   to its sizeof. gov reads missing fields as zero, accepts unknown ones that are zero, writes no
 *   more than struct_size bytes, and stores how many it wrote. Unknown flags are refused.
 * - gov holds no lock during a callback, and a callback may call gov. A call that would wait for
 *   the thread it is on gives WOULD_DEADLOCK.
 * - In a forked child (FORKED), and once gov's exit handler has run (CLOSED), frees and releases
 *   succeed without doing anything and other calls fail.
 */
#ifndef GOV_GOV_H
#define GOV_GOV_H

#include "allocator.h"
#include "batch.h"
#include "budget.h"
#include "buffer.h"
#include "copy.h"
#include "device.h"
#include "group.h"
#include "layout.h"
#include "metrics.h"
#include "plan.h"
#include "pool.h"
#include "provider.h"
#include "region.h"
#include "report.h"
#include "settings.h"
#include "share.h"
#include "sleep.h"
#include "spill.h"
#include "stats.h"
#include "status.h"
#include "stream.h"
#include "tag.h"
#include "tensor.h"
#include "types.h"
#include "version.h"
#include "wait.h"

#endif
