/* What the manual's C and C++ fragments may use without declaring it. */
#pragma once

#include <gov/gov.h>

extern gov_provider *provider;
extern gov_provider *pinned;
extern gov_tag weights;
extern gov_error error;
