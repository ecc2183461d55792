// Works out which loop a thread runs, where its source could not say.
#pragma once

#include "collector/tracee/tracee.h"

struct adoption {
  bool examined;
  struct event_adopt unresolved;  // the last that named no uv_loop_t
  bool unresolved_is_bare;        // and there was none
  int attempts_left;
  bool guessed;  // its loop was found by looking, while it was busy, and has yet to be seen to wait
};

void adoption_event(struct thread *thread, const struct event_adopt *adopt, int64_t ns);
// Takes a loop that was found by looking, in a state as for loop_fold_begin. `facts` may have no address.
void adoption_found(struct thread *thread, const struct loop_facts *facts, uint64_t stack_pointer,
                    enum phase state, int64_t ns);
// Takes a loop that was found in memory, with no look at the thread.
void adoption_take_unseen(struct thread *thread, const struct loop_facts *facts);
// From here on the loop's counters feed the fold, and this is what they show at `ns`. True if the fold has
// yet to hear of the latest wait.
bool adoption_join_counters(struct thread *thread, uint64_t iterations, bool waiting, bool has_idled,
                            int64_t ns);
// Once a pass, for each thread and then for the process.
void adoption_update(struct thread *thread, int64_t ns);
void adoption_follow_shared_loops(struct tracee *tracee);

bool adoption_is_helper(const struct tracee *tracee, const struct loop_facts *facts);
