/* Groups: providers, usually in different processes, that share one limit on a device, or just the
 * device. There is no daemon. Their state is in a folder, which is GOV_GROUP_FOLDER if that is set,
 * and otherwise /dev/shm/gov-UID, which is private to the user. A null `folder` below means that.
 *
 * A member is one provider. What its own budget uses counts against the group's limit. When that
 * limit or the device refuses a claim, the other members are asked for their idle pages. After the
 * claim's own reclaimers, theirs are asked too, on a thread of gov's in their process. Nobody is
 * asked for bytes within their floor, and a member that ends in any way is refunded.
 *
 * A claim waits for answers up to its time-out. With GOV_CLAIM_NO_RECLAIM, or in a capture, it
 * still waits for idle pages, unless it is polled. With a time-out of 0, it asks for them and is
 * refused meanwhile. If the group's limit refuses, the shortfall has the group's name and figures.
 *
 * Any call that reads a group's state, a member's claim included, gives INTERNAL if that is
 * damaged, and UNSUPPORTED if it is of a later format.
 */
#ifndef GOV_GROUP_H
#define GOV_GROUP_H

#include "budget.h"
#include "report.h"

/* The "format_version" of gov_group_survey's JSON. Keys are added without changing it. Since 1.1.
 */
#define GOV_GROUPS_FORMAT_VERSION 1U

/* Strings are copied. The settings of settings.h say the same as text. Since 1.1. */
typedef struct gov_group_options {
  uint32_t struct_size;
  uint32_t reserved;  /* must be 0 */
  const char *group;  /* 1 to 64 ASCII letters, digits, `_`, `-` or `.`; not `.` first */
  const char *folder; /* made if it is missing, but not its parents */
  const char *name;   /* of this member, up to GOV_MAX_NAME bytes; null leaves it as it is */
  /* Of the group on this device; 0 accepts whatever it has. A group keeps its limit for as long as
   * it has members. If it has one, this must be that, or the one from before an operator's change.
   */
  uint64_t limit_bytes;
  /* Counted against the group's limit from the start, and never taken for other members. */
  uint64_t floor_bytes;
} gov_group_options;

GOV_BEGIN_DECLS

/* Makes a provider a member, until it ends. Its floor and what it has committed must fit, and it
 * waits up to GOV_DEFAULT_TIMEOUT_NS for the others' idle pages if they do not. A second call for
 * the same group changes the floor, the name, and the limit unless that is 0. Errors: OVER_BUDGET,
 * CLOSED; ALREADY_SERVING if it is in another group; UNSUPPORTED if it is pinned; BUSY if the group
 * has 128 members on the device. Since 1.1. */
GOV_API gov_status gov_provider_join_group(gov_provider *provider, const gov_group_options *options,
                                           gov_error *error);

/* The rest are for operators, and need neither a provider nor a driver. */

/* Lists the members of one group, or of all if `group` is null, as JSON for gov_text_free. It waits
 * up to the time-out for their present figures. One that does not answer is listed with those that
 * it last published. State that cannot be read is listed under "errors". Since 1.1. */
GOV_API gov_status gov_group_survey(const char *folder, const char *group, uint64_t timeout_ns,
                                    char **out, gov_error *error);

/* Changes the limit of a group that has members; 0 is none. `device_uuid` is as a survey gives it,
 * or null for each device of the group. As with a budget, a lower limit revokes nothing. It waits
 * up to the time-out for members to give back idle pages, and succeeds even if some do not answer.
 * Errors: INVALID_ARGUMENT if it has no members there; BUSY if it has 128. Since 1.1. */
GOV_API gov_status gov_group_set_limit(const char *folder, const char *group,
                                       const char *device_uuid, uint64_t limit_bytes,
                                       uint64_t timeout_ns, gov_error *error);

/* In these three, `member` is the number that a survey gives as "member". Each gives
 * INVALID_ARGUMENT if there is no such member, as when it has ended. Each gives TIMEOUT if the
 * member does not answer in time, and the request is then withdrawn unless it has been begun. */

/* Does gov_provider_set_limit in the member. Since 1.1. */
GOV_API gov_status gov_member_set_limit(const char *folder, uint64_t member, uint64_t limit_bytes,
                                        uint64_t timeout_ns, gov_error *error);

/* Has the member release its idle pages, down to its floor. `released_bytes` may be null.
 * Since 1.1. */
GOV_API gov_status gov_member_trim(const char *folder, uint64_t member, uint64_t timeout_ns,
                                   uint64_t *released_bytes, gov_error *error);

/* Does gov_provider_report in the member. `which` is one of GOV_REPORT_*. The text is for
 * gov_text_free, and is null if a refusal is asked for and there has been none. Since 1.1. */
GOV_API gov_status gov_member_report(const char *folder, uint64_t member, uint32_t which,
                                     uint64_t timeout_ns, char **out, gov_error *error);

GOV_END_DECLS

#endif
