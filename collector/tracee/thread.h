// One thread of a traced process: which loop it runs, and that loop's fold, watch and row.
#pragma once

#include "collector/diagnose/watch.h"
#include "collector/libuv/structures.h"

struct thread;

// How a thread's source is told of a loop that it could not name itself.
struct hinter {
  void (*hint)(void *source, struct thread *thread, uint64_t adopted, uint64_t stack_pointer);
  void *source;
};

struct thread {
  struct program *program;
  const struct hinter *hinter;
  pid_t tid;
  struct loop row;          // its id is 0 until it is written
  struct loop_facts facts;  // its address is 0 unless the loop is libuv's, and has been found
  struct loop_fold fold;
  struct watch watch;
  bool ignored;  // it runs one of Node's helper loops, or one that is yet to be told from them
  bool ending;   // with the recording, while the loop goes on
  bool examined;
  int64_t seen_ns;                // no event before this is missing
  struct event_adopt unresolved;  // the last that named no uv_loop_t
  bool unresolved_is_bare;        // and there was none
  int attempts_left;
  char *name, *handles;
  GArray *open_spans;
  size_t spans_too_deep;
};

struct thread *thread_new(struct program *program, const struct hinter *hinter,
                          const struct pool_history *pool, pid_t tid);
// `ongoing` if only the recording ends.
void thread_free(struct thread *thread, int64_t ns, bool ongoing);

// Any event of a loop stream but EVENT_EXIT, whole.
void thread_event_slowly(struct thread *thread, const struct event *event, int64_t ns);
static inline void thread_event(struct thread *thread, const struct event *event, int64_t ns) {
  if (G_LIKELY(event->kind <= EVENT_WAKE && !thread->ignored)) {
    loop_fold_event(&thread->fold, event, ns);
  } else {
    thread_event_slowly(thread, event, ns);
  }
}

// Events have been lost since the last moment at which it was seen.
void thread_gap(struct thread *thread);
// Takes a loop that was found by looking, in a state as for loop_fold_begin. `facts` may have no address.
void thread_found(struct thread *thread, const struct loop_facts *facts, uint64_t stack_pointer,
                  enum phase state, int64_t ns);
// Every event up to `ns` has been folded. Returns when it next needs a pass.
int64_t thread_update(struct thread *thread, int64_t ns);
// Before each commit.
void thread_publish(struct thread *thread);
// Writes the loop's row, if need be.
int64_t thread_loop_id(struct thread *thread);
void thread_describe_handles(struct thread *thread);
