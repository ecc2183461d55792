#include "viewer/call_tree.h"

struct call_tree call_tree_new(void) {
  return (struct call_tree){.nodes = g_ptr_array_new_with_free_func(g_free),
                            .names = g_string_chunk_new(4096)};
}

void call_tree_clear(struct call_tree *tree) {
  g_ptr_array_unref(tree->nodes);
  g_string_chunk_free(tree->names);
}

// Equal strings share one copy, so their addresses tell them apart.
static const char *keep(struct call_tree *tree, const char *name) {
  return name ? g_string_chunk_insert_const(tree->names, name) : NULL;
}

struct call_node *call_tree_add(struct call_tree *tree, struct call_node *parent, const struct frame *frame,
                                int tag, int64_t samples) {
  struct frame own = {
      frame->kind, frame->application, keep(tree, frame->function), keep(tree, frame->file), 0, 0};
  struct call_node **link = &parent->first_child;
  while (*link && ((*link)->frame.function != own.function || (*link)->frame.file != own.file))
    link = &(*link)->next;
  if (!*link)
    g_ptr_array_add(tree->nodes,
                    *link = g_memdup2(&(struct call_node){.frame = own, .tag = tag}, sizeof **link));
  (*link)->samples += (double)samples;
  return *link;
}
