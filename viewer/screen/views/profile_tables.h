// The tables of the Profile view: the same time, grouped in four ways.
#pragma once

#include "viewer/profile.h"
#include "viewer/screen/terminal/table.h"

enum grouping { BY_FUNCTION, BY_REQUEST, BY_PACKAGE, BY_PHASE, GROUPINGS };

// A request's row has its id, or NO_REQUEST. A phase's row has the phase plus 1.
struct profile_tables {
  struct table *tables[GROUPINGS];
  GHashTable *functions;  // struct frame, by the id of its row
  GStringChunk *names;
};

struct profile_tables profile_tables_new(void);
void profile_tables_clear(struct profile_tables *tables);
// `entries` are what `profile` was summed from.
void profile_tables_fill(struct profile_tables *tables, const struct profile *profile, const GArray *entries,
                         const struct process *process);
// NULL if the selected row is no function's. It lasts as long as the tables.
const struct frame *profile_tables_function(const struct profile_tables *tables);
