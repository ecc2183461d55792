// Reads the steps that a C lesson marks through the probe's library: see lessons/lesson.h.
#include <string.h>

#include "classroom/capture/capture.h"

// A function is defined at the margin, and ends with a brace there.
static struct place find_function(const char *source, const char *name) {
  g_auto(GStrv) lines = g_strsplit(source, "\n", -1);
  g_autofree char *heading = g_strconcat(" ", name, "(", NULL);
  struct place place = {0};
  for (int i = 0; lines[i] && !place.last_line; i++) {
    if (g_ascii_isalpha(lines[i][0]) && strstr(lines[i], heading) && !g_str_has_suffix(lines[i], ";"))
      place = (struct place){.source = 1, .line = i + 1};
    if (place.line && lines[i][0] == '}') place.last_line = i + 1;
  }
  return place;
}

static void add_queued(struct steps *steps, const struct annotation *mark) {
  struct step *step = steps_add(steps, QUEUE_IO, mark->name);
  step->site = (struct place){.source = 1, .line = mark->value};
  step->queued_ns = mark->time_ns;
}

// The oldest of that name that is waiting. Failing that, a watcher that has run before is being called again.
static struct step *step_to_run(struct steps *steps, const char *name) {
  struct step last = {.queue = QUEUE_MAIN, .end_ns = UNMEASURED};
  for (guint i = 0; i < steps->list->len; i++) {
    struct step *step = steps_at(steps, i);
    if (strcmp(step->name, name) != 0) continue;
    if (step->start_ns == UNMEASURED) return step;
    last = *step;
  }
  struct step *step = steps_add(steps, last.queue, name);
  step->site = last.site;
  step->queued_ns = last.end_ns;
  return step;
}

void span_log_read(struct capture *capture, const char *name, const char *source) {
  struct steps *steps = capture->steps;
  g_array_append_val(steps->sources,
                     ((struct source_file){steps_keep(steps, name, -1), steps_keep(steps, source, -1)}));
  g_autoptr(GArray) marks = trace_annotations(capture->trace, 0, ALL_TIME, STEPS_MAX_CALLBACKS);
  capture->native = true;
  guint running = G_MAXUINT;
  for (guint i = 0; i < marks->len; i++) {
    const struct annotation *mark = &g_array_index(marks, struct annotation, i);
    if (!mark->counter) {
      struct step *step = step_to_run(steps, mark->name);
      step->code = find_function(source, mark->name);
      step->start_ns = mark->time_ns;
      step->end_ns = mark->time_ns + mark->value;
      running = (guint)(step - steps_at(steps, 0));
    } else if (g_strcmp0(mark->name, "bytes printed") != 0) {
      add_queued(steps, mark);
    } else if (running != G_MAXUINT) {
      capture_output(capture, steps_at(steps, running), mark->value);
    }
  }
}
