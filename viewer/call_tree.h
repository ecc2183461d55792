// Samples merged by function, whatever their line, from the outermost frame in: what a flame graph draws.
#pragma once

#include <glib.h>

#include "trace/model.h"

struct call_node {
  struct frame frame;  // with no line, and strings of the tree's own
  int tag;             // the caller's, from the node's first sample
  double samples;
  struct call_node *first_child, *next;  // in the order in which they were added
};

struct call_tree {
  struct call_node root;
  GPtrArray *nodes;
  GStringChunk *names;
};

struct call_tree call_tree_new(void);
void call_tree_clear(struct call_tree *tree);
// Counts samples in the child of `parent` for a frame, and returns that child.
struct call_node *call_tree_add(struct call_tree *tree, struct call_node *parent, const struct frame *frame,
                                int tag, int64_t samples);
