// One traced process: its program, its threads and its pool, fed by one source.
#pragma once

#include "collector/diagnose/pool_watch.h"
#include "collector/tracee/thread.h"

enum { TRACEE_MAX_THREADS = 4096, MAX_LOOPS = 1000000 };

struct tracee;

// What differs between the probe's ring and the eBPF programs. Any of these may be NULL.
struct source_methods {
  void (*hint)(void *source, struct thread *thread, uint64_t adopted, uint64_t stack_pointer);
  // Before the pass's moment is read.
  void (*collect)(void *source);
  // Folds the events up to `ns`, or as many as one pass allows. Returns the moment up to which it has.
  int64_t (*drain)(void *source, int64_t ns);
  // After the threads have been updated.
  void (*settle)(void *source, int64_t ns);
  // Returns when the process exited, if it knows better than `ns`.
  int64_t (*close)(void *source, int64_t ns);
};

struct tracee {
  struct program program;
  const struct source_methods *methods;
  void *source;
  bool samples_itself;
  bool over;  // it has exited, or become another program
  int exit_fd;

  GHashTable *threads;  // by tid
  struct hinter hinter;
  struct pool_fold pool;
  struct pool_watch pool_watch;
  struct stretch loss;
  struct backlog *backlog;
  bool sampling, pool_is_late;
  int64_t seen_ns, census_ns, guess_ns, survey_ns, worker_survey_ns, check_ns,
      prepare_ns;  // when each is next due
  // While all its loops wait, passes leave it alone until this time. A source that has an event for it sets
  // this to 0.
  int64_t rest_until_ns;
};

struct tracee *tracee_open(struct context *context, pid_t pid, enum source source, GError **error);
void tracee_set_source(struct tracee *tracee, const struct source_methods *methods, void *source);
// `ongoing` if only the recording ends.
void tracee_close(struct tracee *tracee, int64_t ns, bool ongoing);

// Adds it if need be. NULL past the limit.
struct thread *tracee_thread(struct tracee *tracee, pid_t tid);
struct thread *tracee_find_thread(const struct tracee *tracee, pid_t tid);
void tracee_end_thread(struct tracee *tracee, pid_t tid, int64_t ns);
#define TRACEE_EACH_THREAD(tracee, thread) EACH_VALUE(struct thread, thread, (tracee)->threads)

// Counts lost events, and has the process looked at afresh.
void tracee_lose(struct tracee *tracee, int64_t count, int64_t ns);
void tracee_set_exit(struct tracee *tracee, int wait_status);

// The steps of a pass; see watch.h. The second returns when it next needs one, and with `surely` brings even
// a resting tracee up to `ns`.
void tracee_collect(struct tracee *tracee, int64_t ns);
int64_t tracee_advance(struct tracee *tracee, int64_t ns, bool surely);
void tracee_publish(struct tracee *tracee);
