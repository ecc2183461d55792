// Shows a trace's packed blocks to SQLite as the tables ticks, phases, work and pool_depths, and adds the
// documented views.
#pragma once

#include "trace/reader.h"

bool sql_add_tables(struct trace *trace);  // on failure, sqlite3_errmsg says why
