// Gives one loop's samples to its profile and to the episodes that they belong to, and writes each episode
// while it is going on and again at its end.
#pragma once

#include "collector/diagnose/verdict.h"
#include "collector/tracee/rows.h"
#include "collector/tracee/tracee.h"

// An episode in the making.
struct inquiry {
  bool open;
  struct episode_row row;
  struct evidence evidence;
  int64_t written_ns;
};

struct monitor {
  struct inquiry span;
  bool span_was_followed;
  int64_t next_count_age_ns;  // at which the connections that wait for it are counted again
  int64_t earlier_ns;         // how long the loop had been busy when it was found
  enum phase latest_phase;
  int64_t throttled_before_ns;  // its cgroup's total, or UNMEASURED

  struct inquiry overrun;  // a wait past its timeout
  int64_t overrun_end_ns;
  int64_t stalled_ns;  // in all, in stalls that have an explanation of their own
};

// Every event up to `ns` has been folded. Returns when it next needs a pass.
int64_t monitor_update(struct thread *thread, int64_t ns);
// From the fold: a span of at least the threshold has ended.
void monitor_span_ended(struct thread *thread, const struct span *span);
// Writes what is still going on.
void monitor_publish(struct thread *thread, int64_t ns);
// Concludes what is open, after the fold has stopped.
void monitor_clear(struct thread *thread);

struct setting monitor_setting(const struct thread *thread);
// Keeps the evidence if it is of the same episode.
void inquiry_open(struct inquiry *inquiry, const struct thread *thread, enum episode_kind kind,
                  int64_t start_ns);
void inquiry_write(struct inquiry *inquiry, struct thread *thread, const struct verdict *verdict,
                   int64_t end_ns, bool ongoing);
void inquiry_close(struct inquiry *inquiry);
