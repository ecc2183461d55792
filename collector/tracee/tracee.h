// One traced process, with its threads and its pool. A source tells it what happened, and the recorder gives
// it a pass now and then; it folds, samples, diagnoses, and writes its own rows.
#pragma once

#include "collector/fold/loop_fold.h"
#include "collector/sample/sampler.h"
#include "collector/tracee/ledger.h"

enum { TRACEE_MAX_THREADS = 4096 };

struct tracee;
struct thread;

// What all the tracees of a recording borrow.
struct tracee_setup {
  struct ledger *ledger;
  const struct clock *clock;
  struct sampling *sampling;
  struct stack_options stack;
  int64_t threshold_ns;
};

// For the recorder

// It writes nothing yet.
struct tracee *tracee_open(const struct tracee_setup *setup, pid_t pid, enum source source, int64_t start_ns,
                           GError **error);
// `ongoing` if only the recording ends.
void tracee_close(struct tracee *tracee, int64_t ns, bool ongoing);

// Looks again at what it has mapped. True if `address` is in a libuv, which is then taken to be its own.
bool tracee_examine(struct tracee *tracee, uint64_t address);
// Has its threads looked over, at `ns` or soon after, for what no event will tell.
void tracee_request_census(struct tracee *tracee, int64_t ns);
// Its first thread has yet to run a loop. A hang before that has no event to show it.
void tracee_begin_startup(struct tracee *tracee);
// It may have become another program.
void tracee_suspect_exec(struct tracee *tracee);
void tracee_set_exit(struct tracee *tracee, int wait_status);

// A pass: first this, then the source's events up to `reached_ns`, and then tracee_advance, which returns
// when it next needs a pass. A tracee whose loops all wait is left alone, unless `surely`.
void tracee_look(struct tracee *tracee, int64_t ns);
int64_t tracee_advance(struct tracee *tracee, int64_t ns, int64_t reached_ns, bool surely);
// Before each commit: writes what is still going on.
void tracee_publish(struct tracee *tracee);
// Whether tracee_advance has found that it exited, or became another program.
bool tracee_is_gone(const struct tracee *tracee);

// For sources

pid_t tracee_pid(const struct tracee *tracee);
int64_t tracee_start_ns(const struct tracee *tracee);
int64_t tracee_seen_ns(const struct tracee *tracee);  // no event before this is missing
const struct loaded_libuv *tracee_libuv(const struct tracee *tracee);

// Adds it if need be. NULL past the limit.
struct thread *tracee_thread(struct tracee *tracee, pid_t tid);
struct thread *tracee_find_thread(const struct tracee *tracee, pid_t tid);
void tracee_end_thread(struct tracee *tracee, pid_t tid, int64_t ns);
// Of struct thread, by tid; to be read only.
GHashTable *tracee_threads(const struct tracee *tracee);

// Events have come, so the next tracee_advance must not leave it alone.
void tracee_stir(struct tracee *tracee);
// Any event of a loop stream but EVENT_EXIT, whole.
void thread_event(struct thread *thread, const struct event *event, int64_t ns);
// Its events have been lost since the last moment at which it was seen.
void thread_gap(struct thread *thread);
// Whether its phases are reported from `ns` on.
void thread_set_phased(struct thread *thread, bool phased, int64_t ns);
pid_t thread_tid(const struct thread *thread);
const struct loop_facts *thread_loop(const struct thread *thread);
const struct loop_fold *thread_fold(const struct thread *thread);
struct sampler *thread_sampler(const struct thread *thread);

// A loop that the source could not name itself, and that the tracee has found.
struct loop_hint {
  pid_t tid;
  struct loop_facts loop;
  uint64_t adopted;  // the time of the EVENT_ADOPT that it answers, in the source's clock; 0 if none
  uint64_t stack_pointer;
};
bool tracee_take_hint(struct tracee *tracee, struct loop_hint *hint);

// An event of a kind from EVENT_QUEUED on, whole, in causal order.
void tracee_work_event(struct tracee *tracee, pid_t tid, const struct event *event, int64_t ns);
// Such events begin or stop coming.
void tracee_trace_work(struct tracee *tracee, bool traced, int64_t ns);
bool tracee_traces_work(const struct tracee *tracee);
// Reads what is already in the pool.
void tracee_survey_pool(struct tracee *tracee);

// Counts lost events, and has the process looked at afresh.
void tracee_lose(struct tracee *tracee, int64_t count, int64_t ns);
// Tells the reader, once, what could not be traced.
void tracee_note(struct tracee *tracee, const char *note);
void tracee_write_stretch(struct tracee *tracee, struct stretch *stretch);
void tracee_count_cost(struct tracee *tracee, int64_t cost_ns);
void tracee_set_source(struct tracee *tracee, enum source source);
// Its threads take their own samples while they run. Say so before the first is added.
void tracee_samples_itself(struct tracee *tracee);
