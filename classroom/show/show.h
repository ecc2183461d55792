// What a class is shown: the run of a script, or a lesson's runs, between a question and its answer. It is
// played on a terminal, or written as text, JSON or a web page.
#pragma once

#include <stdio.h>

#include "classroom/playback/playback.h"

enum { SHOW_MAX_RUNS = 4 };

struct show_run {
  const char *label;  // NULL for a script
  struct playback *playback;
  char *explanation;  // NULL for a script
};

struct show {
  char *title;
  char *question, *moral;  // either may be NULL for a script
  const char *note;        // what was left out, or NULL
  bool timelines;          // whether the answer has them
  bool editable;           // its scripts are there to be run again
  struct show_run runs[SHOW_MAX_RUNS];
  size_t run_count;
  // How it opens.
  bool lines;   // line by line
  bool hiding;  // without Node's housekeeping
};

// The show of one script's run. It takes over the playback.
void show_of_playback(struct show *show, struct playback *playback);
// The show of a kept trace.
bool show_open(struct show *show, const char *path, GError **error);
void show_clear(struct show *show);
// The length of the longest run, which all the timelines share as their scale.
int64_t show_span_ns(const struct show *show);

// Why the stepper ended, when the class wants something that it cannot do itself.
struct wish {
  enum { WISH_NONE, WISH_EDIT, WISH_TOP } kind;
  size_t run;  // that was on the screen
};

struct stepper_options {
  bool predict;     // ask which callback runs next before showing it
  int64_t pace_ns;  // if above 0, start playing by itself with this long for each step
  bool can_top;
  struct wish *wish;  // must be given with that, and for a show that is editable
};

bool show_play(const struct show *show, struct stepper_options options, GError **error);
void show_print(const struct show *show, FILE *stream);
char *show_json(const struct show *show);  // the caller frees it
void show_write_json(const struct show *show, FILE *stream);
void show_write_html(const struct show *show, FILE *stream);
