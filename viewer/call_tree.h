// Samples merged by function, whatever their line, from the outermost frame in: what a flame graph draws.
#pragma once

#include "viewer/folding.h"

struct call_node {
  // As in the first stack that reached it, so add the heaviest first. Its strings are the tree's own.
  struct frame frame;
  bool folded;     // it stands for frames that were folded, and its function is "(runtime)" or "(folded)"
  int tag;         // the caller's
  double samples;  // the weight of the stacks that pass through it, in the caller's unit
  struct call_node *first_child, *next;  // in the order in which they were added, until they are sorted
};

struct call_tree {
  struct call_node root;
  GPtrArray *nodes;
  GStringChunk *names;
  int depth;
};

struct call_tree call_tree_new(void);
void call_tree_clear(struct call_tree *tree);
// Adds the weight to the root too. Stack 0, which could not be read, adds it to the root alone.
void call_tree_add_stack(struct call_tree *tree, struct trace *trace, int64_t stack, enum folding folding,
                         int64_t weight);
void call_tree_sort(struct call_tree *tree);  // heaviest child first
// Counts samples in the child of `parent` for a frame, and returns that child.
struct call_node *call_tree_add(struct call_tree *tree, struct call_node *parent, const struct frame *frame,
                                int tag, int64_t samples);
