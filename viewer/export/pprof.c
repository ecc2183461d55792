#include <zlib.h>

#include "profile.pb-c.h"
#include "trace/each.h"
#include "viewer/export/export.h"
#include "viewer/text.h"
#include "viewer/wording.h"

// pprof looks for binaries to name code by, unless it all lies in a mapping that says that it has been named.
enum { MAPPING = 1 };

struct builder {
  struct trace *trace;
  GPtrArray *owned;  // all that the messages point to
  GPtrArray *strings, *functions, *locations, *samples;
  GHashTable *string_indexes, *function_ids, *location_ids;
};

static void *own(struct builder *builder, const void *data, size_t size) {
  void *copy = g_memdup2(data, size);
  g_ptr_array_add(builder->owned, copy);
  return copy;
}
#define OWN(builder, value) own(builder, &(value), sizeof(value))

// Takes over the text, which is safe.
static int64_t add_string(struct builder *builder, char *text) {
  void *index;
  if (g_hash_table_lookup_extended(builder->string_indexes, text, NULL, &index)) {
    g_free(text);
    return GPOINTER_TO_UINT(index);
  }
  g_hash_table_insert(builder->string_indexes, text, GUINT_TO_POINTER(builder->strings->len));
  g_ptr_array_add(builder->strings, text);
  return builder->strings->len - 1;
}

static uint64_t add_function(struct builder *builder, const struct frame *frame) {
  Pprof__Function function = PPROF__FUNCTION__INIT;
  // pprof merges functions by name, which would make one of all that have none.
  struct frame start = *frame;
  start.line = frame->function_line;
  start.column = frame->function_column;
  g_autofree char *name = wording_function(frame);
  function.name =
      add_string(builder, g_str_equal(name, "(anonymous)") ? wording_frame(&start, true) : g_strdup(name));
  function.file = add_string(builder, text_safe(frame->file));
  function.first_line = frame->function_line;
  char *key = g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %d", function.name, function.file,
                              frame->function_line);
  function.id = GPOINTER_TO_SIZE(g_hash_table_lookup(builder->function_ids, key));
  if (!function.id) {
    function.id = builder->functions->len + 1;
    g_ptr_array_add(builder->functions, OWN(builder, function));
  }
  g_hash_table_insert(builder->function_ids, key, GSIZE_TO_POINTER(function.id));
  return function.id;
}

static uint64_t add_location(struct builder *builder, int64_t frame_id) {
  Pprof__Location location = PPROF__LOCATION__INIT;
  location.id = GPOINTER_TO_SIZE(g_hash_table_lookup(builder->location_ids, GSIZE_TO_POINTER(frame_id)));
  if (location.id) return location.id;
  const struct frame *frame = trace_frame(builder->trace, frame_id), unreadable = {0};
  if (!frame) frame = &unreadable;
  Pprof__Line line = PPROF__LINE__INIT;
  line.function = add_function(builder, frame);
  line.line = frame->line;
  line.column = frame->column;
  location.id = builder->locations->len + 1;
  location.mapping = MAPPING;
  location.line = OWN(builder, line);
  g_ptr_array_add(builder->locations, OWN(builder, location));
  g_hash_table_insert(builder->location_ids, GSIZE_TO_POINTER(frame_id), GSIZE_TO_POINTER(location.id));
  return location.id;
}

static void add_labels(struct builder *builder, Pprof__Sample *sample, const struct loop_status *loop,
                       const struct profile_entry *entry) {
  const struct {
    const char *key;
    char *text;
  } texts[] = {{"process", wording_process(loop->process)},
               {"loop", text_safe(loop->loop.name)},
               {"phase", g_strdup(phase_name(entry->phase))},
               {"cause", g_strdup(cause_name(entry->cause))},
               {"request", wording_request(trace_request(builder->trace, entry->request))}};
  Pprof__Label *labels[G_N_ELEMENTS(texts)] = {0};
  for (size_t index = 0; index < G_N_ELEMENTS(texts); index++) {
    if (!texts[index].text) continue;
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = add_string(builder, g_strdup(texts[index].key));
    label.text = add_string(builder, texts[index].text);
    labels[sample->n_labels++] = OWN(builder, label);
  }
  sample->labels = OWN(builder, labels);
}

static void add_sample(struct builder *builder, const struct loop_status *loop,
                       const struct profile_entry *entry) {
  int64_t frames[DEEPEST_STACK], values[] = {entry->samples, entry->weight_ns};
  uint64_t locations[DEEPEST_STACK];
  Pprof__Sample sample = PPROF__SAMPLE__INIT;
  sample.n_locations = trace_stack_frames(builder->trace, entry->stack, frames);
  if (!sample.n_locations) frames[sample.n_locations++] = 0;
  for (size_t index = 0; index < sample.n_locations; index++)
    locations[index] = add_location(builder, frames[index]);
  sample.locations = own(builder, locations, sample.n_locations * sizeof *locations);
  sample.n_values = G_N_ELEMENTS(values);
  sample.values = OWN(builder, values);
  add_labels(builder, &sample, loop, entry);
  g_ptr_array_add(builder->samples, OWN(builder, sample));
}

static Pprof__Quantity *add_quantity(struct builder *builder, const char *name, const char *unit) {
  Pprof__Quantity quantity = PPROF__QUANTITY__INIT;
  quantity.name = add_string(builder, g_strdup(name));
  quantity.unit = add_string(builder, g_strdup(unit));
  return OWN(builder, quantity);
}

static void write_gzipped(uint8_t *bytes, size_t size, FILE *stream) {
  enum { WITH_GZIP_HEADER = 16 };
  z_stream zipper = {.next_in = bytes, .avail_in = (uInt)size};
  deflateInit2(&zipper, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MAX_MEM_LEVEL,
               Z_DEFAULT_STRATEGY);
  zipper.avail_out = (uInt)deflateBound(&zipper, size);
  g_autofree uint8_t *zipped = zipper.next_out = g_malloc(zipper.avail_out);
  deflate(&zipper, Z_FINISH);
  fwrite(zipped, 1, zipper.total_out, stream);
  deflateEnd(&zipper);
}

static void write_profile(struct builder *builder, const struct export *export) {
  const struct recording *recording = trace_recording(export->trace);
  Pprof__Quantity *quantities[] = {add_quantity(builder, "samples", "count"),
                                   add_quantity(builder, "busy", "nanoseconds")};
  Pprof__Mapping mapping = PPROF__MAPPING__INIT, *mappings[] = {&mapping};
  mapping.id = MAPPING;
  mapping.has_functions = mapping.has_files = mapping.has_lines = true;
  int64_t from_ns = MAX(export->range.from_ns, trace_reach_ns(export->trace));
  const Pprof__Profile profile = {.base = PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor),
                                  .n_quantities = G_N_ELEMENTS(quantities),
                                  .quantities = quantities,
                                  .n_samples = builder->samples->len,
                                  .samples = (Pprof__Sample **)builder->samples->pdata,
                                  .n_mappings = G_N_ELEMENTS(mappings),
                                  .mappings = mappings,
                                  .n_locations = builder->locations->len,
                                  .locations = (Pprof__Location **)builder->locations->pdata,
                                  .n_functions = builder->functions->len,
                                  .functions = (Pprof__Function **)builder->functions->pdata,
                                  .n_strings = builder->strings->len,
                                  .strings = (char **)builder->strings->pdata,
                                  .started_ns = recording->started_realtime_ns + from_ns,
                                  .duration_ns = MIN(export->range.to_ns, recording->duration_ns) - from_ns};
  g_autofree uint8_t *bytes = g_malloc(pprof__profile__get_packed_size(&profile));
  write_gzipped(bytes, pprof__profile__pack(&profile, bytes), export->stream);
}

void export_pprof(const struct export *export) {
  g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free),
                       strings = g_ptr_array_new_with_free_func(g_free), functions = g_ptr_array_new(),
                       locations = g_ptr_array_new(), samples = g_ptr_array_new();
  g_autoptr(GHashTable) string_indexes = g_hash_table_new(g_str_hash, g_str_equal),
                        function_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        location_ids = g_hash_table_new(NULL, NULL);
  struct builder builder = {export->trace, owned,          strings,      functions,   locations,
                            samples,       string_indexes, function_ids, location_ids};
  add_string(&builder, g_strdup(""));
  size_t count;
  const struct loop_status *loops = trace_loops(export->trace, &count);
  for (const struct loop_status *loop = loops; loop < loops + count; loop++) {
    if (export->loop && loop->loop.id != export->loop) continue;
    g_autoptr(GArray) entries =
        trace_profile(export->trace, (struct profile_filter){.loop = loop->loop.id}, export->range);
    EACH (struct profile_entry, entry, entries) add_sample(&builder, loop, entry);
  }
  write_profile(&builder, export);
}
