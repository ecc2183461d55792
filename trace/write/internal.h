// What the parts of the writer share.
#pragma once

#include <sys/stat.h>

#include "trace/format/database.h"
#include "trace/format/rows.h"
#include "trace/format/schema.h"
#include "trace/writer.h"

// For this long, the collector may hold an id that no row refers to yet.
#define GRACE_NS (30 * NS_PER_S)

// Things that are stored once each, by a hash of their content.
struct catalogue {
  GHashTable *known;
  unsigned limit;
  int64_t last_id;
};

struct trace_writer {
  struct database database;
  char *path;
  struct stat created;  // to tell our file from another that has taken its name
  int log_lock;         // a descriptor, or -1
  int64_t keep_ns, max_bytes;
  int64_t latest_ns;  // the latest time that anything written has reached
  int64_t reach_ns;
  struct {
    int64_t process, loop, stretch, work, work_kind, episode, output;
  } last_id;

  GHashTable *loops, *pools;  // the live ones, by id
  struct loop_writer *last_loop;
  struct pool_writer *last_pool;
  GHashTable *vitals;  // struct series, by process
  struct catalogue frames, requests;
  struct stack_writer *stacks;
  GHashTable *ongoing_episodes;  // their ids

  struct block *scratch;
  GByteArray *bytes, *more_bytes;  // scratch too
  int64_t buffered_bytes;          // of rows that wait in memory for their block to fill

  int64_t unsaved_bytes, log_bytes, unchecked_bytes;
  int64_t next_pruning_ns;
  GError *stop;  // why recording must stop, though the trace is sound
  // While a reader keeps the log from being reused and max_bytes lets it grow no more, nothing is committed,
  // and ticks, work and output are dropped and counted.
  bool held_back;
  struct stretch dropped;
  int64_t dropped_events;
};

// writer.c

// Runs one change inside the open transaction. After a failure it does nothing.
void writer_change_values(struct trace_writer *writer, const char *sql, const struct value *values);
#define writer_change(writer, sql, ...) writer_change_values(writer, sql, VALUES(__VA_ARGS__))
// True if `events` events at these times are to be dropped, in which case they have been counted.
bool writer_drops(struct trace_writer *writer, int64_t events, int64_t start_ns, int64_t end_ns);
// Commits early if much is unsaved. Call it only where the tables agree with one another.
void writer_pace(struct trace_writer *writer);
void writer_end_transaction(struct trace_writer *writer);

// series.c: rows on their way into blocks. Each commit stores the new ones as a small unsealed block; those
// are replaced by one when they become many, and by a sealed one when it is full.

struct series {
  int64_t owner;
  int id;
  int64_t *rows;
  size_t count, capacity, stored;
  size_t most_rows;  // in a block, if that is to be less than BLOCK_ROWS
  GString *details;
  size_t stored_details;
  int pieces;
  struct series *coarser;
};

void series_add(struct trace_writer *writer, struct series *series, const int64_t *row, const char *detail);
void series_flush(struct trace_writer *writer, struct series *series);
void series_seal(struct trace_writer *writer, struct series *series);
void series_clear(struct trace_writer *writer, struct series *series);

// loops.c, pools.c and vitals.c. Finishing writes all that is left and frees the state; the id 0 finishes
// all.

void loops_flush(struct trace_writer *writer, int64_t now_ns);
void loops_finish(struct trace_writer *writer, int64_t loop);
void pools_flush(struct trace_writer *writer);
void pools_finish(struct trace_writer *writer, int64_t process);
void vitals_flush(struct trace_writer *writer);
void vitals_finish(struct trace_writer *writer, int64_t process);

// catalogue.c

void catalogues_open(struct trace_writer *writer);
void catalogues_close(struct trace_writer *writer);
uint64_t hash_mix(uint64_t hash, uint64_t value);
uint64_t frame_hash(const struct frame *frame);
// Drops the frames and requests that were last asked for before time_ns, unless an ordinary row refers to
// them.
void catalogues_drop_unused(struct trace_writer *writer, int64_t time_ns);

// stacks.c

void stacks_open(struct trace_writer *writer);
void stacks_close(struct trace_writer *writer);
void stacks_flush(struct trace_writer *writer);
// Gives a stack a row of its own, which any SQLite program can read and which outlives the profile.
void stacks_keep(struct trace_writer *writer, int64_t stack);
// Drops the stacks, frames and requests that nothing needs since reach_ns moved, or episodes were dropped.
void stacks_drop_unused(struct trace_writer *writer, bool episodes_dropped);

// retention.c and room.c

void retention_prune(struct trace_writer *writer);
// False, with the reason, if the file's disk, memory or size limit has no room for `bytes` more and a
// reserve.
bool room_check(const char *path, int64_t bytes, GError **error);
