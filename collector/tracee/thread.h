// One thread of a tracee: its loop's fold and row, and what the program marks in it.
#pragma once

#include "collector/tracee/tracee.h"

struct thread *thread_new(struct tracee *tracee, pid_t tid);
// `ongoing` if only the recording ends.
void thread_free(struct thread *thread, int64_t ns, bool ongoing);

// Every event up to `ns` has been folded. Returns when it next needs a pass.
int64_t thread_update(struct thread *thread, int64_t ns);
// Before each commit.
void thread_publish(struct thread *thread);
// Writes the loop's row, if need be.
int64_t thread_loop_id(struct thread *thread);
// Whether it has run a loop, or hung before it could.
bool thread_is_shown(const struct thread *thread);
void thread_describe_handles(struct thread *thread);
