// Evidence as shares of an episode's time, and the sums over them that judging and blaming are made of. The
// arrays are of struct share, and belong to the caller. Of equal sums the first wins.
#pragma once

#include "collector/diagnose/evidence.h"

struct share {
  const struct sample *sample;
  double share;
  // The sample's own, unless its garbage collection is counted with the operation that made the garbage.
  enum cause cause;
  const struct rule *rule;
  const struct known_frame *frame;  // its culprit, until shares_common_frame chooses another
};

// What shares are summed by. One whose key is 0 does not count.
typedef uint64_t share_key(const struct share *share);

GArray *shares_weigh(const struct evidence *evidence);
double shares_total(const GArray *shares);
// The largest share of the key with the largest sum, or NULL. `sum` may be NULL.
const struct share *shares_heaviest(const GArray *shares, share_key *key, double *sum);
// Those with the same key as `like`, and the rest.
GArray *shares_like(const GArray *shares, share_key *key, const struct share *like);
GArray *shares_unlike(const GArray *shares, share_key *key, const struct share *like);
// Those that run under the innermost function that has most of them under it, each with its frame of that
// function. Only frames that are `eligible` are considered. It is empty if there is no such function.
typedef bool frame_test(const struct sample *sample, size_t index);
GArray *shares_common_frame(const GArray *shares, frame_test *eligible);
// The one whose stack is most like the others, or NULL.
const struct share *shares_most_typical(const GArray *shares);

share_key by_cause, by_rule, by_function, by_line;
