// A show as plain text, for handouts.
#include <string.h>

#include "classroom/show/show.h"
#include "viewer/text.h"

enum { PAGE_WIDTH = 78, ENTRIES_PRINTED = 6 };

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
  g_autoptr(GString) text = g_string_new(step_title(step));
  if (step->queue != QUEUE_MAIN) append_place(text, playback, ",", step->code);
  append_place(text, playback, ", scheduled on", step->site);
  fprintf(stream, "\n%3zu. ", index + 1);
  print_safe(stream, "", text->str);
  g_autofree char *where = step_where(step);
  if (step->queue < QUEUE_WAITING_COUNT)
    fprintf(stream, "     From the %s queue, in %s.\n", queue_name(step->queue), where);
}

static void print_queue(FILE *stream, const struct playback *playback, enum queue queue,
                        const struct waiting *waiting) {
  if (!waiting->total) return;
  g_autoptr(GString) text = g_string_new(NULL);
  size_t printed = MIN(waiting->shown, ENTRIES_PRINTED);
  for (size_t i = 0; i < printed; i++) {
    g_autofree char *label = step_label(playback_step(playback, waiting->steps[i]));
    g_string_append_printf(text, "%s%s", i ? ", " : "", label);
  }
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

static void print_step(FILE *stream, const struct playback *playback, size_t index) {
  print_heading(stream, playback, index);
  g_autofree char *why = playback_why(playback, index);
  print_wrapped(stream, 5, why);
  g_auto(GStrv) lines = g_strsplit(playback_step(playback, index)->output, "\n", -1);
  for (char **line = lines; *line; line++)
    if (**line || line[1]) print_safe(stream, "     > ", *line);
  struct scene scene;
  playback_scene(playback, index, &scene);
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++)
    print_queue(stream, playback, queue, &scene.queues[queue]);
  print_pool(stream, playback, &scene);
}

static void print_run(FILE *stream, const struct show_run *run) {
  const struct playback *playback = run->playback;
  if (run->label) fprintf(stream, "\n== %s ==\n", run->label);
  for (guint i = 0; i < playback->listings->len; i++)
    print_listing(stream, &g_array_index(playback->listings, struct listing, i));
  for (size_t i = 0; i < playback->count; i++) print_step(stream, playback, i);
}

void show_print(const struct show *show, FILE *stream) {
  print_safe(stream, "", show->title);
  if (show->question) {
    fputc('\n', stream);
    print_wrapped(stream, 0, show->question);
  } else {
    print_safe(stream, "", show->runs[0].playback->runtime);
  }
  for (size_t i = 0; i < show->run_count; i++) print_run(stream, &show->runs[i]);
  if (!show->question) return;
  fputs("\n== What happened ==\n\n", stream);
  struct rect area = {.width = PAGE_WIDTH};
  struct canvas *canvas = canvas_new(PAGE_WIDTH, show_draw_answer(show, NULL, area));
  show_draw_answer(show, canvas, area);
  print_canvas(stream, canvas);
}
