// Evidence in, verdict out: judges, blames and words one episode.
#pragma once

#include "collector/diagnose/evidence.h"

enum { VERDICT_MAX_PARTS = 6 };

struct verdict_part {
  enum cause cause;
  char *detail;
  const char *package;
  const struct frame *culprit;
  double share;
};

// It owns its details and its advice, and otherwise points into the evidence. Any pointer may be NULL.
struct verdict {
  enum cause cause;
  enum phase phase;  // of most samples
  char *detail, *advice;
  const struct frame *culprit;
  double culprit_share;
  const struct sample *typical;
  const char *package, *trigger, *task;
  struct request request;
  size_t part_count;
  struct verdict_part parts[VERDICT_MAX_PARTS];  // largest first
};

struct setting {
  const struct rulebook *rulebook;
  int64_t threshold_ns;
  bool on_main_thread;
};

// Why a span, or a wait past its timeout, took so long.
struct verdict verdict_on_span(const struct evidence *evidence, const struct setting *setting,
                               int64_t duration_ns);
// Whose code is behind a fault whose cause is known. `detail` says what was seen, and is copied.
struct verdict verdict_on_fault(const struct evidence *evidence, const struct setting *setting,
                                enum cause cause, const char *detail);

void verdict_clear(struct verdict *verdict);
typedef struct verdict scoped_verdict;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_verdict, verdict_clear)
