// The sentences and tables that the text and HTML reports share. All text is safe; the caller frees it.
#pragma once

#include "viewer/report/overview.h"
#include "viewer/sheet.h"
#include "viewer/wording.h"

char *describe_recording(const struct overview *overview);  // when, how long, and how it ended
char *describe_cost(const struct overview *overview);       // or NULL
char *describe_extent(const struct overview *overview, const struct finding *finding);
char *describe_occurrences(const struct overview *overview, const struct finding *finding);  // NULL for one
char *describe_samples(const struct episode *episode);                                       // or NULL
char *describe_health(const struct overview *overview);  // what no finding rules out
char *describe_pool(const struct pool_overview *pool);

// Those that lagged most, up to `limit`, in the order of their ids: struct loop_overview.
GArray *worst_loops(const struct overview *overview, size_t limit);
struct sheet tabulate_loops(const GArray *loops);
struct sheet tabulate_phases(const GArray *loops);
struct sheet tabulate_work(const struct pool_overview *pool);
// Long stretches that are no finding, such as startup; NULL-terminated.
GStrv describe_other_episodes(const struct overview *overview);
