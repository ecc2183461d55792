// Judges what a process holds: whether it is out of descriptors or memory, pages, or piles up unsent data.
#pragma once

#include "collector/diagnose/verdict.h"

// One reading. A figure that is not known is UNMEASURED.
struct strain {
  struct vitals vitals;
  int64_t paging_ns;  // a total, on its loops' threads; estimated from samples
  int64_t dying_ns;   // the same for the runtime's own out-of-memory handler
  // The connection for which the program has queued the most.
  int64_t fullest_unsent_bytes;
  int fullest_fd;
};

enum limit { LIMIT_DESCRIPTORS, LIMIT_HEAP, LIMIT_PAGING, LIMIT_UNSENT, LIMIT_COUNT };

// The readings in a row that showed one limit. Zero it to begin.
struct limit_spell {
  int readings;
  struct strain first, last;  // the first is the one before it showed
  bool confirmed;             // it has lasted long enough to be a fault
};

// False if the reading does not show it, which ends the spell.
bool limit_spell_add(struct limit_spell *spell, enum limit limit, const struct strain *before,
                     const struct strain *now);
// `subject`, which may be NULL, says what the descriptors are, or who the peer is.
struct verdict limit_verdict(const struct limit_spell *spell, enum limit limit, const struct setting *setting,
                             const char *subject);
// Whether things move so fast that the next reading should come sooner than usual.
bool strain_is_alarming(const struct strain *before, const struct strain *now);

struct death {
  int signal;       // or UNMEASURED
  bool oom_killed;  // the kernel killed something in its cgroup since the last reading
};
// False unless the process died for lack of memory. `last` is the last reading, with the totals up to its
// end.
bool limit_verdict_on_death(const struct strain *last, struct death death, const struct setting *setting,
                            struct verdict *verdict);
