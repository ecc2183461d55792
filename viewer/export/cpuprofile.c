// A reader gives each sample the time until the next. So samples are laid end to end, each as long as its
// weight, with "(idle)" in the gaps.
#include "trace/each.h"
#include "viewer/call_tree.h"
#include "viewer/export/export.h"
#include "viewer/json.h"
#include "viewer/wording.h"

struct step {
  int node;
  int64_t start_us;
};

// A node's tag is its id. The root's is 1.
struct builder {
  struct trace *trace;
  struct call_tree tree;
  GHashTable *leaves;  // nodes, by stack and request
  GArray *steps;
  int64_t end_ns;  // of the last step
};

static struct call_node *add_node(struct builder *builder, struct call_node *parent,
                                  const struct frame *frame) {
  return call_tree_add(&builder->tree, parent, frame, (int)builder->tree.nodes->len + 2, 0);
}

static struct call_node *add_named(struct builder *builder, struct call_node *parent, const char *name) {
  return add_node(builder, parent, &(struct frame){FRAME_NATIVE, .function = name});
}

static const struct call_node *find_leaf(struct builder *builder, const struct profile_sample *sample) {
  const int64_t ids[] = {sample->stack, sample->request};
  g_autoptr(GBytes) key = g_bytes_new(ids, sizeof ids);
  struct call_node *node = g_hash_table_lookup(builder->leaves, key);
  if (node) return node;
  g_autofree char *request = wording_request(trace_request(builder->trace, sample->request));
  node = request ? add_named(builder, &builder->tree.root, request) : &builder->tree.root;
  g_autoptr(GArray) frames = trace_stack(builder->trace, sample->stack);
  if (!frames->len) node = add_node(builder, node, &(struct frame){0});
  for (guint index = frames->len; index--;)
    node = add_node(builder, node, &g_array_index(frames, struct frame, index));
  g_hash_table_insert(builder->leaves, g_steal_pointer(&key), node);
  return node;
}

static void add_step(struct builder *builder, const struct call_node *node, int64_t length_ns) {
  g_array_append_vals(builder->steps, &(struct step){node->tag, builder->end_ns / NS_PER_US}, 1);
  if (__builtin_add_overflow(builder->end_ns, length_ns, &builder->end_ns)) builder->end_ns = INT64_MAX;
}

static void idle_until(struct builder *builder, int64_t ns) {
  add_step(builder, add_named(builder, &builder->tree.root, "(idle)"), MAX(ns - builder->end_ns, 0));
}

static bool add_sample(void *context, int64_t loop, const struct profile_sample *sample) {
  (void)loop;
  struct builder *builder = context;
  // A gap that is shorter than a sample only shows how unevenly they were taken.
  if (sample->time_ns - builder->end_ns > sample->weight_ns * 2)
    idle_until(builder, sample->time_ns - sample->weight_ns);
  add_step(builder, find_leaf(builder, sample), sample->weight_ns);
  return true;
}

static void write_node(struct json *json, const struct call_node *node, GHashTable *scripts) {
  const struct frame *frame = &node->frame;
  const char *file = frame->file ? frame->file : "";
  if (*file && !g_hash_table_contains(scripts, file))
    g_hash_table_insert(scripts, (void *)file, GUINT_TO_POINTER(g_hash_table_size(scripts) + 1));
  g_autofree char *function = wording_function(frame),
                  *url = *file == '/' ? g_filename_to_uri(file, NULL, NULL) : NULL,
                  *script = g_strdup_printf("%u", GPOINTER_TO_UINT(g_hash_table_lookup(scripts, file)));
  json_open_line(json);
  json_whole(json, "id", node->tag);
  json_open(json, "callFrame", '{');
  json_text(json, "functionName", function);
  json_text(json, "scriptId", script);
  json_text(json, "url", url ? url : file);
  // These count from 0.
  json_whole(json, "lineNumber", (frame->function_line ? frame->function_line : frame->line) - 1);
  json_whole(json, "columnNumber", (frame->function_line ? frame->function_column : frame->column) - 1);
  json_close(json, '}');
  json_open(json, "children", '[');
  for (const struct call_node *child = node->first_child; child; child = child->next)
    json_whole(json, NULL, child->tag);
  json_close(json, ']');
  json_close(json, '}');
}

static void write_profile(const struct builder *builder, int64_t start_us, FILE *stream) {
  g_autoptr(GHashTable) scripts = g_hash_table_new(g_str_hash, g_str_equal);
  struct json json = json_begin(stream);
  json_open(&json, NULL, '{');
  json_open(&json, "nodes", '[');
  write_node(&json, &builder->tree.root, scripts);
  for (guint index = 0; index < builder->tree.nodes->len; index++)
    write_node(&json, builder->tree.nodes->pdata[index], scripts);
  json_close(&json, ']');
  // By the monotonic clock, as V8 gives them. Readers take a start of 0 to be missing.
  int64_t zero_us = trace_recording(builder->trace)->started_monotonic_ns / NS_PER_US;
  json_whole(&json, "startTime", zero_us + start_us);
  json_whole(&json, "endTime", zero_us + builder->end_ns / NS_PER_US);
  json_open(&json, "samples", '[');
  EACH (struct step, step, builder->steps) json_whole(&json, NULL, step->node);
  json_close(&json, ']');
  json_open(&json, "timeDeltas", '[');
  EACH (struct step, step, builder->steps) {
    json_whole(&json, NULL, step->start_us - start_us);
    start_us = step->start_us;
  }
  json_close(&json, ']');
  json_close(&json, '}');
  json_end(&json);
}

void export_cpuprofile(const struct export *export) {
  g_autoptr(GHashTable) leaves =
      g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
  g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
  int64_t start_ns = MAX(export->range.from_ns, trace_reach_ns(export->trace));
  struct builder builder = {export->trace, call_tree_new(), leaves, steps, start_ns};
  builder.tree.root.frame = (struct frame){FRAME_NATIVE, .function = "(root)"};
  builder.tree.root.tag = 1;
  trace_visit_profile(export->trace, (struct profile_filter){.loop = export->loop}, export->range, add_sample,
                      &builder);
  idle_until(&builder, MIN(export->range.to_ns, trace_recording(export->trace)->duration_ns));
  // The last sample has no next to give it a length.
  idle_until(&builder, 0);
  write_profile(&builder, start_ns / NS_PER_US, export->stream);
  call_tree_clear(&builder.tree);
}
