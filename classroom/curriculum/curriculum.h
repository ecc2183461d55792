// The built-in lessons: for each a question, the programs in lessons/ to run, and what to say of each run.
#pragma once

#include "classroom/show/show.h"

struct lesson_run {
  const char *label;
  const char *program;              // a script, or the source of a program that make has built
  const char *explanation;          // with facts to fill in; see facts.h
  const char *client;               // a script to run once the program listens, or NULL
  const char *argument, *variable;  // NULL, or one argument and one NAME=VALUE for the program
};

struct lesson {
  const char *name, *title, *question;
  struct lesson_run runs[SHOW_MAX_RUNS];  // up to the first without a label
  const char *moral;
  bool timelines;
  const char *live;  // a script that the class can watch in `top`, or NULL
};

extern const struct lesson lessons[];
extern const size_t lesson_count;

// By its name or number, in any case; NULL if there is none.
const struct lesson *lesson_find(const char *name);
bool lesson_run_is_native(const struct lesson_run *run);
