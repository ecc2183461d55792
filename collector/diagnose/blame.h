// Finds who is behind some shares of an episode: the function and its line, the request, the operation.
#pragma once

#include "collector/diagnose/shares.h"

// It points into the samples. All but `guilty` may be NULL.
struct blame {
  GArray *guilty;  // the shares that are the culprit's, or with no culprit all of them
  const struct frame *culprit;
  const struct sample *typical;  // whose stack is shown
  const char *awaited;           // the dependency that the culprit called or awaited
  struct request request;
  const char *trigger, *task;
};

// A function is blamed only if it has at least `least_share` of the episode.
struct blame blame_find(const GArray *shares, double least_share);
void blame_clear(struct blame *blame);

// What most of the shares were doing. Each may be NULL.
struct deed {
  const struct share *share;  // one that shows it
  const char *package;        // the dependency at work
  const char *function;       // of that dependency, where no operation of the runtime stands out
};
struct deed blame_deed(const GArray *shares);
