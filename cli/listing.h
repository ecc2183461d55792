// The table of processes that `ps` prints and `top` picks from.
#pragma once

#include "collector/record/listing.h"

enum { LISTING_COLUMNS = 8 };
extern const char *const listing_header[LISTING_COLUMNS + 1];

// A char ** for each candidate. The caller frees the array.
GPtrArray *listing_rows(const GPtrArray *candidates);
