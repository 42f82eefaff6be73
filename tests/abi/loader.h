/* gov as a dlopen host has it. This program links nothing of gov. */
#ifndef GOV_TESTS_LOADER_H
#define GOV_TESTS_LOADER_H

#include "harness.h"

/* Loads nest. */
void load_gov(void);
void unload_gov(void);
bool is_loaded(const char *path);

void (*find_function(const char *name))(void);
#define GOV(name) ((__typeof__(gov_##name) *)find_function("gov_" #name))

#endif
