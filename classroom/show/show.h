// What a class is shown: one run of a student's script, or a lesson's question, runs and answer. It is played
// on a terminal, or written as text, JSON or a web page.
#pragma once

#include <stdio.h>

#include "classroom/playback.h"
#include "viewer/screen/terminal/canvas.h"

enum { SHOW_MAX_RUNS = 4 };

struct show_run {
  const char *label;  // NULL for a script
  struct playback *playback;
  char *explanation;  // NULL for a script
};

struct show {
  char *title;
  const char *question, *moral;  // both NULL for a script
  const char *note;              // what was left out, or NULL
  bool timelines;                // whether the answer has them
  struct show_run runs[SHOW_MAX_RUNS];
  size_t run_count;
};

// The show of one script's run. It takes over the playback.
void show_of_playback(struct show *show, struct playback *playback);
// The show of a kept trace.
bool show_open(struct show *show, const char *path, GError **error);
// Frees the title, and each run's playback and explanation.
void show_clear(struct show *show);
// The length of the longest run, which all the timelines share as their scale.
int64_t show_span_ns(const struct show *show);

struct stepper_options {
  bool predict;     // ask which callback runs next before showing it
  int64_t pace_ns;  // if above 0, start playing by itself with this long for each step
};

bool show_play(const struct show *show, struct stepper_options options, GError **error);
void show_print(const struct show *show, FILE *stream);
void show_write_json(const struct show *show, FILE *stream);
void show_write_html(const struct show *show, FILE *stream);

// The timelines and explanations, from row `area.y`, which may be above the canvas. Returns the rows that
// they take; with a NULL canvas it only counts them.
int show_draw_answer(const struct show *show, struct canvas *canvas, struct rect area);
