// The tables of figures that the text and HTML reports share.
#pragma once

#include "viewer/report/overview.h"
#include "viewer/sheet.h"

// `loops` are struct loop_overview.
struct sheet report_loops_sheet(const GArray *loops);
struct sheet report_phases_sheet(const GArray *loops);
const char *report_phases_remark(const GArray *loops);  // or NULL
struct sheet report_work_sheet(const struct pool_overview *pool);

// Where the time went: the largest `limit` of each. One with nothing to tell has no cells.
struct sheet report_functions_sheet(const struct profile *profile, guint limit);
struct sheet report_requests_sheet(const struct profile *profile, guint limit);
struct sheet report_packages_sheet(const struct profile *profile, guint limit);
