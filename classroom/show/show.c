#include "classroom/show/show.h"

#include "classroom/playback/timeline.h"
#include "classroom/show/quiz.h"

void show_of_playback(struct show *show, struct playback *playback) {
  struct listing *script =
      playback->listings->len ? &g_array_index(playback->listings, struct listing, 0) : NULL;
  *show = (struct show){g_strdup(script ? script->name : "steps"), .runs = {{.playback = playback}},
                        .run_count = 1};
  if (!script) return;
  show->question = quiz_take(script, "Question:", false);
  show->moral = quiz_take(script, "Answer:", true);
}

bool show_open(struct show *show, const char *path, GError **error) {
  struct playback *playback = playback_open(path, error);
  if (playback) show_of_playback(show, playback);
  return playback != NULL;
}

void show_clear(struct show *show) {
  for (size_t i = 0; i < show->run_count; i++) {
    playback_free(show->runs[i].playback);
    g_free(show->runs[i].explanation);
  }
  g_free(show->title);
  g_free(show->question);
  g_free(show->moral);
  *show = (struct show){0};
}

int64_t show_span_ns(const struct show *show) {
  int64_t span_ns = 1;
  for (size_t i = 0; i < show->run_count; i++)
    span_ns = MAX(span_ns, timeline_length_ns(show->runs[i].playback));
  return span_ns;
}
