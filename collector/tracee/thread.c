#include "collector/tracee/thread.h"

#include "collector/libuv/handles.h"
#include "collector/proc/procfs.h"
#include "collector/tracee/internal.h"

enum { MAX_OPEN_SPANS = 256 };

struct open_span {
  char *name;
  int64_t start_ns;
};

static void write_row(struct thread *thread) {
  struct tracee *tracee = thread->tracee;
  char comm[64];
  if (!thread->name && thread->tid != tracee->pid && !tracee->identity.runtime->has_workers &&
      procfs_read(comm, sizeof comm, "%d/task/%d/comm", tracee->pid, thread->tid) > 0)
    thread->name = g_strdup(g_strchomp(comm));
  if (thread->row.start_ns == UNMEASURED) thread->row.start_ns = thread->seen_ns;
  thread->row.name = thread->name ? thread->name : thread->tid == tracee->pid ? "main" : "worker";
  thread->row.handles = thread->handles;
  rows_write_loop(tracee->rows, &thread->row);
}

int64_t thread_loop_id(struct thread *thread) {
  if (!thread->row.id) write_row(thread);
  return thread->row.id;
}

bool thread_is_shown(const struct thread *thread) {
  return thread->row.id || thread->facts.epoll_fd >= 0;
}

static void on_tick(void *owner, const struct tick *tick) {
  struct thread *thread = owner;
  if (G_UNLIKELY(!thread->row.id && !thread_is_shown(thread)) || thread->dumped) return;
  if (G_UNLIKELY(tick->segment_ns[SEGMENT_UNPHASED] && tick->iterations && thread->fold.is_libuv &&
                 !thread->fold.counts_iterations && !thread->row.ticks_estimated)) {
    thread->row.ticks_estimated = true;
    write_row(thread);
  }
  rows_write_tick(thread->tracee->rows, thread_loop_id(thread), tick);
}

static void on_span(void *thread, const struct span *span) {
  monitor_span_ended(thread, span);
}

static void clear_span(void *span) {
  g_free(((struct open_span *)span)->name);
}

struct thread *thread_new(struct tracee *tracee, pid_t tid) {
  struct thread *thread = g_new(struct thread, 1);
  const struct tracee_setup *setup = tracee->setup;
  *thread = (struct thread){.tracee = tracee,
                            .tid = tid,
                            .ignored = true,
                            .dumped = tracee_is_dumped(tracee),
                            .seen_ns = tracee_start_ns(tracee),
                            .facts.epoll_fd = -1,
                            .row = {.tid = tid, .start_ns = UNMEASURED, .end_ns = UNMEASURED},
                            .fold = {.owner = thread,
                                     .on_tick = on_tick,
                                     .on_span = on_span,
                                     .stall_ns = setup->threshold_ns,
                                     .pool = &tracee->pool.fold.history,
                                     .backlog = UNMEASURED},
                            .sampler = sampler_new(setup->sampling, &tracee->resolver, tid, &thread->facts,
                                                   setup->threshold_ns, tracee->samples_itself),
                            .monitor = {.latest_phase = PHASE_UNKNOWN, .throttled_before_ns = UNMEASURED},
                            .open_spans = g_array_new(FALSE, FALSE, sizeof(struct open_span))};
  g_array_set_clear_func(thread->open_spans, clear_span);
  return thread;
}

static void annotate(struct thread *thread, const char *name, bool counter, int64_t ns, int64_t value) {
  rows_write_annotation(thread->tracee->rows, (struct annotation){0, thread->tid, name, counter, ns, value});
}

static void end_span(struct thread *thread, int64_t ns) {
  GArray *spans = thread->open_spans;
  if (thread->spans_too_deep) {
    thread->spans_too_deep--;
  } else if (spans->len) {
    const struct open_span *span = &g_array_index(spans, struct open_span, spans->len - 1);
    annotate(thread, span->name, false, span->start_ns, MAX(0, ns - span->start_ns));
    g_array_set_size(spans, spans->len - 1);
  }
}

void thread_free(struct thread *thread, int64_t ns, bool ongoing) {
  thread->ending = ongoing;
  ns = MAX(ns, thread->fold.last_ns);
  loop_fold_finish(&thread->fold, ns);
  monitor_clear(thread);
  while (thread->open_spans->len) end_span(thread, ns);
  if (thread_is_shown(thread)) {
    rows_write_open_tick(thread->tracee->rows, thread_loop_id(thread), NULL, 0);
    thread->row.end_ns = ns;
    write_row(thread);
  }
  sampler_free(thread->sampler);
  g_array_unref(thread->open_spans);
  g_free(thread->name);
  g_free(thread->handles);
  g_free(thread);
}

void thread_gap(struct thread *thread) {
  loop_fold_stop(&thread->fold, thread->seen_ns);
  g_array_set_size(thread->open_spans, 0);
  thread->spans_too_deep = 0;
}

static void on_label(struct thread *thread, const struct event_label *label, int64_t ns) {
  g_autofree char *text =
      g_strndup(label->text, label->head.words * sizeof(u64) - offsetof(struct event_label, text));
  if (label->head.kind == EVENT_COUNTER) {
    annotate(thread, text, true, ns, (int64_t)label->number);
  } else if (label->head.kind == EVENT_SPAN_BEGIN && thread->open_spans->len == MAX_OPEN_SPANS) {
    thread->spans_too_deep++;
  } else if (label->head.kind == EVENT_SPAN_BEGIN) {
    g_array_append_vals(thread->open_spans, &(struct open_span){g_steal_pointer(&text), ns}, 1);
  } else if (g_strcmp0(text, thread->name) != 0) {
    g_free(thread->name);
    thread->name = g_steal_pointer(&text);
    if (thread->row.id) write_row(thread);
  }
}

static void take_rare_event(struct thread *thread, const struct event *event, int64_t ns) {
  switch (event->kind) {
  case EVENT_ADOPT:
    adoption_event(thread, (const struct event_adopt *)event, ns);
    break;
  case EVENT_LEAVE:
    if (!thread->ignored) loop_fold_event(&thread->fold, event, ns);
    break;
  case EVENT_GAP:
    thread_gap(thread);
    break;
  case EVENT_NAME:
  case EVENT_SPAN_BEGIN:
  case EVENT_COUNTER:
    on_label(thread, (const struct event_label *)event, ns);
    break;
  case EVENT_SPAN_END:
    end_span(thread, ns);
    break;
  default:
    break;
  }
}

void thread_event(struct thread *thread, const struct event *event, int64_t ns) {
  if (G_LIKELY(event->kind <= EVENT_WAKE && !thread->ignored)) {
    loop_fold_event(&thread->fold, event, ns);
  } else {
    take_rare_event(thread, event, ns);
  }
}

void thread_set_phased(struct thread *thread, bool phased, int64_t ns) {
  if (phased) {
    thread->fold.phased |= thread->fold.is_libuv;
  } else {
    loop_fold_lose_phases(&thread->fold, ns);
  }
}

pid_t thread_tid(const struct thread *thread) {
  return thread->tid;
}

const struct loop_facts *thread_loop(const struct thread *thread) {
  return &thread->facts;
}

const struct loop_fold *thread_fold(const struct thread *thread) {
  return &thread->fold;
}

struct sampler *thread_sampler(const struct thread *thread) {
  return thread->sampler;
}

int64_t thread_update(struct thread *thread, int64_t ns) {
  adoption_update(thread, ns);
  thread->seen_ns = ns;
  return monitor_update(thread, ns);
}

void thread_publish(struct thread *thread) {
  monitor_publish(thread, thread->seen_ns);
  if (!thread_is_shown(thread)) return;
  int64_t lag_ns;
  struct tick tick = loop_fold_open_tick(&thread->fold, thread->seen_ns, &lag_ns);
  bool shown = thread->fold.observed && !thread->dumped;
  rows_write_open_tick(thread->tracee->rows, thread_loop_id(thread), shown ? &tick : NULL,
                       shown ? lag_ns : 0);
}

void thread_describe_handles(struct thread *thread) {
  const struct loaded_libuv *uv = tracee_libuv(thread->tracee);
  const struct loop_fold *fold = &thread->fold;
  struct loop_facts facts;
  if (!libuv_read_loop(uv, thread->facts.address, &facts)) return;
  enum phase phase = fold->phased ? segment_phase(fold->segment) : thread->monitor.latest_phase;
  g_autoptr(GArray) handles = libuv_list_handles(uv, facts.address);
  g_free(thread->handles);
  thread->handles =
      libuv_describe_handles(uv, facts.address, handles, !fold->waiting && phase == PHASE_TIMERS);
  if (thread->row.id) write_row(thread);
}
