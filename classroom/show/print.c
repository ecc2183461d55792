// A show as plain text, for handouts.
#include <string.h>

#include "classroom/playback/reasons.h"
#include "classroom/show/answer.h"
#include "viewer/text.h"

enum { PAGE_WIDTH = 78, ENTRIES_PRINTED = 6, DEEPEST_INDENT = 12 };

static void print_safe(FILE *stream, const char *prefix, const char *untrusted) {
  g_autofree char *safe = text_safe(untrusted);
  fprintf(stream, "%s%s\n", prefix, safe);
}

static void print_canvas(FILE *stream, struct canvas *canvas) {
  g_autofree char *text = canvas_to_text(canvas);
  fprintf(stream, "%s\n", g_strchomp(text));
  canvas_free(canvas);
}

static void print_wrapped(FILE *stream, int indent, const char *text) {
  struct rect area = {indent, 0, PAGE_WIDTH - indent, G_MAXINT16};
  struct canvas *canvas = canvas_new(PAGE_WIDTH, MIN(canvas_paragraph(NULL, area, 0, text), area.height));
  canvas_paragraph(canvas, area, 0, text);
  print_canvas(stream, canvas);
}

static void print_listing(FILE *stream, const struct listing *listing) {
  print_safe(stream, "\n", listing->name);
  for (int i = 0; i < listing->count; i++) {
    fprintf(stream, "%4d", i + 1);
    print_safe(stream, *listing->lines[i] ? "  " : "", listing->lines[i]);
  }
}

static void append_place(GString *text, const struct playback *playback, const char *lead,
                         struct place place) {
  const struct listing *listing = playback_listing(playback, place);
  if (!listing) return;
  g_string_append_printf(text, "%s line %d", lead, (int)place.line);
  if (playback->listings->len > 1) g_string_append_printf(text, " of %s", listing->name);
}

static void print_heading(FILE *stream, const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  g_autoptr(GString) text = g_string_new(playback->notes[index].title);
  if (step->housekeeping) g_string_append(text, " (Node's own)");
  if (step->queue != QUEUE_MAIN) append_place(text, playback, ",", step->code);
  append_place(text, playback, ", scheduled on", step->site);
  fprintf(stream, "\n%3zu. ", index + 1);
  print_safe(stream, "", text->str);
  g_autofree char *where = step_where(step), *held = step_held(step);
  if (step->queue < QUEUE_WAITING_COUNT)
    fprintf(stream, "     From the %s queue, in %s. It %s.\n", queue_name(step->queue), where,
            held ? held : "was cut short");
  else if (held)
    fprintf(stream, "     It %s.\n", held);
}

static void print_queue(FILE *stream, const struct playback *playback, enum queue queue,
                        const struct waiting *waiting) {
  if (!waiting->total) return;
  g_autoptr(GString) text = g_string_new(NULL);
  size_t printed = MIN(waiting->shown, ENTRIES_PRINTED);
  for (size_t i = 0; i < printed; i++)
    g_string_append_printf(text, "%s%s", i ? "; " : "", playback->notes[waiting->steps[i]].label);
  if (waiting->total > printed) g_string_append_printf(text, " and %zu more", waiting->total - printed);
  fprintf(stream, "       waiting in %-11s", queue_name(queue));
  print_safe(stream, "", text->str);
}

static void print_pool(FILE *stream, const struct playback *playback, const struct scene *scene) {
  int busy = 0;
  for (int i = 0; i < playback->workers; i++) busy += scene->workers[i] != NULL;
  if (busy + scene->work_queued + scene->work_finished == 0) return;
  fprintf(stream, "       pool: %d of %d workers busy, %d queued, %d awaiting a callback\n", busy,
          playback->workers, scene->work_queued, scene->work_finished);
}

static void print_moments(FILE *stream, const struct step_notes *notes) {
  for (size_t i = 0; i < notes->moment_count; i++) {
    g_autofree char *why = reason_for_moment(&notes->moments[i], i == 0);
    int depth = 0;
    for (const char *at = notes->moments[i].stack; (at = strchr(at, '\n')); at++) depth++;
    fprintf(stream, "     | %*s", MIN(depth, DEEPEST_INDENT) * 2, "");
    print_safe(stream, "", why);
  }
}

static void print_step(FILE *stream, const struct show *show, const struct playback *playback, size_t index) {
  print_heading(stream, playback, index);
  g_autofree char *why = reason_for_step(playback, index);
  print_wrapped(stream, 5, why);
  if (show->lines) print_moments(stream, &playback->notes[index]);
  g_auto(GStrv) lines = g_strsplit(playback_step(playback, index)->output, "\n", -1);
  for (char **line = lines; *line; line++)
    if (**line || line[1]) print_safe(stream, "     > ", *line);
  struct scene scene;
  scene_at(playback, (struct position){index, NULL, show->hiding}, &scene);
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++)
    print_queue(stream, playback, queue, &scene.queues[queue]);
  print_pool(stream, playback, &scene);
}

static void print_run(FILE *stream, const struct show *show, const struct show_run *run) {
  const struct playback *playback = run->playback;
  if (run->label) fprintf(stream, "\n== %s ==\n", run->label);
  for (guint i = 0; i < playback->listings->len; i++)
    print_listing(stream, &g_array_index(playback->listings, struct listing, i));
  for (size_t i = 0; i < playback->count; i++)
    if (!show->hiding || !playback_step(playback, i)->housekeeping) print_step(stream, show, playback, i);
}

void show_print(const struct show *show, FILE *stream) {
  print_safe(stream, "", show->title);
  if (show->question) {
    fputc('\n', stream);
    print_wrapped(stream, 0, show->question);
  } else {
    print_safe(stream, "", show->runs[0].playback->runtime);
  }
  for (size_t i = 0; i < show->run_count; i++) print_run(stream, show, &show->runs[i]);
  if (!show->moral) return;
  fputs("\n== What happened ==\n\n", stream);
  struct rect area = {.width = PAGE_WIDTH};
  struct canvas *canvas = canvas_new(PAGE_WIDTH, answer_draw(show, NULL, area));
  answer_draw(show, canvas, area);
  print_canvas(stream, canvas);
}
