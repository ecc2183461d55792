// The public functions of loopscope.h.
#include <stddef.h>

#include "probe/probe.h"

#pragma GCC visibility push(default)
#include "probe/loopscope.h"
#pragma GCC visibility pop

static void emit_label(struct ring *ring, enum event_kind kind, const char *text, u64 number) {
  struct event_label *label = ring ? probe_reserve(ring, &probe_self.loop_events, sizeof *label) : NULL;
  if (!label) return;
  u64 text_size = probe_copy_text(label->text, text ? text : "", sizeof label->text);
  label->head = event_head(kind, probe_now(ring), offsetof(struct event_label, text) + text_size, 0);
  label->number = number;
  probe_commit(&probe_self.loop_events, label->head.words * sizeof(u64));
}

// A program may mark its start-up, before it has any loop.
static struct ring *start_and_listen(void) {
  if (unlikely(!probe_process->started)) probe_start(0);
  return probe_listening();
}

void probe_announce_name(struct ring *ring) {
  if (probe_self.name[0]) emit_label(ring, EVENT_NAME, probe_self.name, 0);
}

void loopscope_name_loop(const char *name) {
  probe_copy_text(probe_self.name, name ? name : "", sizeof probe_self.name);
  struct ring *ring = probe_listening();
  if (ring && probe_self.adopted_time) probe_announce_name(ring);
}

void loopscope_span_begin(const char *name) {
  emit_label(start_and_listen(), EVENT_SPAN_BEGIN, name, 0);
}

void loopscope_span_end(void) {
  struct ring *ring = probe_listening();
  if (ring) probe_mark(ring, EVENT_SPAN_END, 0);
}

void loopscope_counter(const char *name, int64_t value) {
  emit_label(start_and_listen(), EVENT_COUNTER, name, (u64)value);
}
