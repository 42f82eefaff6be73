/* Refusals that take some setting up. */
#include "scene.h"

#include <stdio.h>
#include <unistd.h>

static void release_region(void *region) { gov_region_release(region); }

static gov_region *make_filled(gov_provider *provider, const gov_region_options *options) {
  gov_region *region = NULL;
  OK(gov_region_create(provider, options, &region, &error));
  after_test(release_region, region);
  OK(gov_region_resize(region, options->capacity_bytes, NULL, NULL, NULL, &error));
  return region;
}

#define TRY_REGION(...)                                                                            \
  gov_region_create(provider, SIZED(gov_region_options, __VA_ARGS__), &made, &error)

TEST(HOST | FAKE, a_prefix_must_suit_its_new_region) {
  gov_provider *provider = make_provider(0);
  gov_region *plain = make_filled(provider, SIZED(gov_region_options, .capacity_bytes = 4 * MiB));
  gov_region *made = NULL;
  REFUSED(INVALID_ARGUMENT, "pages of another size",
          TRY_REGION(.capacity_bytes = GiB, .page_bytes = 4 * MiB, .prefix = plain));
  REFUSED(INVALID_ARGUMENT, "more than its region has",
          TRY_REGION(.capacity_bytes = GiB, .prefix = plain, .prefix_bytes = 6 * MiB));
  REFUSED(INVALID_ARGUMENT, "than the capacity",
          TRY_REGION(.capacity_bytes = 2 * MiB, .prefix = plain));
  REFUSED(INVALID_ARGUMENT, "not exportable",
          TRY_REGION(.flags = GOV_REGION_EXPORTABLE, .capacity_bytes = 8 * MiB, .prefix = plain));
  EQUAL(stats(provider).live_buffers, 1);
}

TEST(HOST | FAKE, an_import_takes_no_sizes_stays_in_its_kind_of_memory_and_is_no_prefix) {
  gov_provider *provider = make_provider(0);
  const gov_region_options *options =
      SIZED(gov_region_options, .flags = GOV_REGION_EXPORTABLE, .capacity_bytes = 2 * MiB);
  gov_region *made = NULL;
  gov_region *imported = NULL;
  int32_t descriptor = -1;
  OK(gov_region_export(make_filled(provider, options), &descriptor, &error));
  REFUSED(INVALID_ARGUMENT, "from the exporter",
          gov_region_import(provider, descriptor, SIZED(gov_region_options, .capacity_bytes = MiB),
                            &made, &error));
  REFUSED(WRONG_DEVICE, "another kind of memory",
          gov_region_import(make_pinned(0), descriptor, NULL, &made, &error));
  OK(gov_region_import(provider, descriptor, NULL, &imported, &error));
  after_test(release_region, imported);
  close(descriptor);
  REFUSED(INVALID_ARGUMENT, "imported", TRY_REGION(.capacity_bytes = GiB, .prefix = imported));
}

TEST(HOST | ALONE, when_all_tags_are_taken_only_the_old_names_work) {
  gov_tag tag = 0;
  for (unsigned i = 1; i < GOV_MAX_TAGS; ++i) {
    char name[16];
    (void)snprintf(name, sizeof name, "%u", i);
    OK(gov_tag_intern(name, &tag, &error));
  }
  REFUSED(UNSUPPORTED, "tags are taken", gov_tag_intern("one more", &tag, &error));
  OK(gov_tag_intern("7", &tag, &error));
  EQUAL(tag, 7);
}
