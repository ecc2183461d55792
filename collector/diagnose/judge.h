// Decides the cause of a span.
#pragma once

#include "collector/diagnose/shares.h"

// The least share of an episode that its cause must have. A wrong cause is worse than none.
#define LEAST_CAUSE_SHARE 0.3

struct judgement {
  enum cause cause;
  const struct share *leader;  // of the samples that showed it; NULL if the cause is of the span as a whole
  bool blames_code;
};

struct judgement judge_span(const struct evidence *evidence, const GArray *shares, int64_t duration_ns,
                            int64_t threshold_ns);
// The phase of most samples, or PHASE_UNKNOWN.
enum phase judge_phase(const GArray *shares);
