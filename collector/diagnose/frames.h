// The distinct frames of one process's samples, each stored and matched against the rulebook only once.
#pragma once

#include "collector/diagnose/rules.h"

struct known_frame {
  struct frame frame;
  uint64_t key;
  uint64_t function;      // a key that all frames of one function share
  uint64_t matches;       // a bit for each rule whose lists name it
  unsigned marks;         // of enum mark
  const char *operation;  // NULL for glue
};

// Reference-counted, since samples point into it.
struct frame_table;

struct frame_table *frame_table_new(const struct rulebook *rulebook);
struct frame_table *frame_table_ref(struct frame_table *table);
void frame_table_unref(struct frame_table *table);

const struct rulebook *frame_table_rulebook(const struct frame_table *table);
// Its owner then begins another, so that memory stays bounded.
bool frame_table_is_full(const struct frame_table *table);
const struct known_frame *frame_table_add(struct frame_table *table, const struct frame *frame);

// The application's or a dependency's, rather than the runtime's.
static inline bool known_frame_is_users(const struct known_frame *known) {
  return known->frame.application || known->frame.package;
}
