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

static bool is_node_of(const struct call_node *node, const struct frame *kept) {
  const struct frame *frame = &node->frame;
  return frame->function == kept->function && frame->file == kept->file &&
         frame->function_line == kept->function_line && frame->function_column == kept->function_column;
}

struct call_node *call_tree_add(struct call_tree *tree, struct call_node *parent, const struct frame *frame,
                                int tag, int64_t samples) {
  struct frame kept = *frame;
  kept.function = keep(tree, frame->function);
  kept.file = keep(tree, frame->file);
  kept.package = keep(tree, frame->package);
  struct call_node **link = &parent->first_child;
  while (*link && !is_node_of(*link, &kept)) link = &(*link)->next;
  if (!*link)
    g_ptr_array_add(tree->nodes,
                    *link = g_memdup2(&(struct call_node){.frame = kept, .tag = tag}, sizeof **link));
  (*link)->samples += (double)samples;
  return *link;
}

void call_tree_add_stack(struct call_tree *tree, struct trace *trace, int64_t stack, enum folding folding,
                         int64_t weight) {
  if (weight <= 0) return;
  g_autoptr(GArray) rows = folding_rows(trace, stack, folding);
  struct call_node *node = &tree->root;
  node->samples += (double)weight;
  tree->depth = MAX(tree->depth, (int)rows->len);
  for (guint i = rows->len; i-- > 0;) {
    const struct stack_row *row = &g_array_index(rows, struct stack_row, i);
    const struct frame folded = {
        FRAME_NATIVE, .function = folding == FOLD_RUNTIME && row->runtime ? "(runtime)" : "(folded)"};
    node = call_tree_add(tree, node, row->folded ? &folded : &row->frame, 0, weight);
    node->folded = row->folded > 0;
  }
}

static int compare_weights(const void *left, const void *right) {
  const struct call_node *a = *(void *const *)left, *b = *(void *const *)right;
  return (a->samples < b->samples) - (a->samples > b->samples);
}

static void sort_children(struct call_node *parent, GPtrArray *scratch) {
  g_ptr_array_set_size(scratch, 0);
  for (struct call_node *node = parent->first_child; node; node = node->next) g_ptr_array_add(scratch, node);
  g_ptr_array_sort(scratch, compare_weights);
  struct call_node **link = &parent->first_child;
  for (guint i = 0; i < scratch->len; i++) link = &(*link = scratch->pdata[i])->next;
  *link = NULL;
}

void call_tree_sort(struct call_tree *tree) {
  g_autoptr(GPtrArray) scratch = g_ptr_array_new();
  sort_children(&tree->root, scratch);
  for (guint i = 0; i < tree->nodes->len; i++) sort_children(tree->nodes->pdata[i], scratch);
}
