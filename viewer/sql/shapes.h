// The tables that are unpacked from blocks as they are read: their columns, and how to step through their
// rows.
#pragma once

#include "trace/read/scan.h"

enum owner_kind { OWNER_LOOP, OWNER_POOL, OWNER_PROCESS, OWNER_STACK };

struct cursor {
  sqlite3_vtab_cursor base;
  const struct shape *shape;
  struct trace *trace;
  struct range range;
  bool ended;
  // The owners to go through, and the one that it is at.
  GArray *owners;
  guint next_owner;
  int64_t owner;

  struct scan scan;
  struct block *block;                     // NULL at the row that is in no block yet, which is in `last_row`
  const int64_t *unpacked[BLOCK_COLUMNS];  // those of its columns that have been asked for
  size_t index, end;
  unsigned segments_of[PHASE_STATES], busy_segments;  // a bit for each
  bool last_row_due;
  int64_t last_row[BLOCK_COLUMNS];
  int segment;
  int64_t segment_start_ns;

  struct work_scan work_scan;
  const struct work *work;

  int64_t frames[DEEPEST_STACK];
  int64_t rowid;  // where the row is in no block
};

// A table's first column is its owner, and `times` marks the columns that lie within a row's span.
// Conditions on those narrow what is read; SQLite still checks each row.
struct shape {
  const char *name, *columns;
  enum owner_kind owner_kind;
  unsigned times;
  void (*begin)(struct cursor *cursor);
  bool (*next)(struct cursor *cursor);
  void (*column)(struct cursor *cursor, sqlite3_context *context, int column);
};

extern const struct shape shapes[];  // ends with a NULL name
