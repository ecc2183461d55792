#include "collector/tracee/thread.h"

#include "collector/proc/procfs.h"

enum { SEARCH_ATTEMPTS = 10, MAX_OPEN_SPANS = 256 };

struct open_span {
  char *name;
  int64_t start_ns;
};

static void write_row(struct thread *thread) {
  struct program *program = thread->program;
  char comm[64];
  if (!thread->name && thread->tid != program->row.pid && !program->is_node &&
      procfs_read(comm, sizeof comm, "%d/task/%d/comm", program->row.pid, thread->tid) > 0)
    thread->name = g_strdup(g_strchomp(comm));
  if (thread->row.start_ns == UNMEASURED) thread->row.start_ns = thread->seen_ns;
  program->context->loop_count += !thread->row.id;
  thread->row.process = program_id(program);
  thread->row.name = thread->name ? thread->name : thread->tid == program->row.pid ? "main" : "worker";
  thread->row.handles = thread->handles;
  trace_write_loop(program->context->writer, &thread->row);
}

int64_t thread_loop_id(struct thread *thread) {
  if (!thread->row.id) write_row(thread);
  return thread->row.id;
}

static int64_t loop_id(void *thread) {
  return thread_loop_id(thread);
}

// A thread that never ran a loop leaves nothing in the trace, unless it hung.
static bool is_worth_a_row(const struct thread *thread) {
  return thread->row.id || thread->facts.epoll_fd >= 0;
}

static void on_tick(void *owner, const struct tick *tick) {
  struct thread *thread = owner;
  if (G_UNLIKELY(!thread->row.id && !is_worth_a_row(thread)) || thread->program->row.source == SOURCE_PROC)
    return;
  if (G_UNLIKELY(tick->segment_ns[SEGMENT_UNPHASED] && tick->iterations && thread->fold.is_libuv &&
                 !thread->fold.counts_iterations && !thread->row.ticks_estimated)) {
    thread->row.ticks_estimated = true;
    write_row(thread);
  }
  trace_write_tick(thread->program->context->writer, thread_loop_id(thread), tick);
}

static void on_span(void *owner, const struct span *span) {
  struct thread *thread = owner;
  watch_span_ended(&thread->watch, span, thread->ending);
}

static void clear_span(void *span) {
  g_free(((struct open_span *)span)->name);
}

struct thread *thread_new(struct program *program, const struct hinter *hinter,
                          const struct pool_history *pool, pid_t tid) {
  struct thread *thread = g_new(struct thread, 1);
  int64_t threshold_ns = program->context->recording.threshold_ns;
  *thread = (struct thread){.program = program,
                            .hinter = hinter,
                            .tid = tid,
                            .ignored = true,
                            .seen_ns = program->row.start_ns,
                            .facts.epoll_fd = -1,
                            .row = {.tid = tid, .start_ns = UNMEASURED, .end_ns = UNMEASURED},
                            .fold = {.owner = thread,
                                     .on_tick = on_tick,
                                     .on_span = on_span,
                                     .stall_ns = threshold_ns,
                                     .pool = pool,
                                     .backlog = UNMEASURED},
                            .watch = {.program = program,
                                      .fold = &thread->fold,
                                      .tid = tid,
                                      .is_worker = tid != program->row.pid,
                                      .owner = thread,
                                      .loop_id = loop_id},
                            .open_spans = g_array_new(FALSE, FALSE, sizeof(struct open_span))};
  g_array_set_clear_func(thread->open_spans, clear_span);
  watch_init(&thread->watch);
  program->context->live_threads++;
  return thread;
}

static void annotate(struct thread *thread, const char *name, bool counter, int64_t ns, int64_t value) {
  trace_write_annotation(
      thread->program->context->writer,
      &(struct annotation){program_id(thread->program), thread->tid, name, counter, ns, value});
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
  loop_fold_stop(&thread->fold, ns);
  watch_clear(&thread->watch, ongoing);
  while (thread->open_spans->len) end_span(thread, ns);
  if (is_worth_a_row(thread)) {
    trace_write_open_tick(thread->program->context->writer, thread_loop_id(thread), NULL, 0);
    thread->row.end_ns = ns;
    write_row(thread);
  }
  thread->program->context->live_threads--;
  g_array_unref(thread->open_spans);
  g_free(thread->name);
  g_free(thread->handles);
  g_free(thread);
}

// Node measures idle time in the loops that run JavaScript, and in none of its helpers.
static bool is_helper(const struct thread *thread, const struct loop_facts *facts) {
  return thread->program->is_node && !facts->counts_idle;
}

static void take_loop(struct thread *thread, const struct loop_facts *facts, int64_t ns) {
  const struct libuv *libuv = thread->program->libuv;
  thread->facts = *facts;
  thread->ignored = false;
  thread->fold.is_libuv = facts->address != 0;
  thread->fold.counts_iterations = facts->address && libuv && libuv->counts_iterations;
  if (thread->row.start_ns == UNMEASURED) thread->row.start_ns = ns;
}

static void resolve(struct thread *thread, int64_t ns) {
  struct program *program = thread->program;
  const struct event_adopt *adopt = &thread->unresolved;
  struct loop_facts facts = {.address = adopt->loop,
                             .epoll_fd = (int)adopt->head.value,
                             .counts_idle = adopt->head.flags & EVENT_COUNTS_IDLE};
  struct loop_facts found;
  bool sought = !adopt->loop && program->libuv;
  if (sought && memory_find_waiting_loop(program, adopt->stack_pointer, facts.epoll_fd, &found))
    facts = found;
  // The thread may have moved on, so that its stack shows the loop only at some later look.
  thread->attempts_left = sought && !facts.address ? thread->attempts_left - 1 : 0;
  if (is_helper(thread, &facts)) {
    thread->ignored = true;
    return;
  }
  take_loop(thread, &facts, ns);
  if (!adopt->loop && thread->hinter->hint)
    thread->hinter->hint(thread->hinter->source, thread, adopt->head.time, adopt->stack_pointer);
}

static void on_adopt(struct thread *thread, const struct event_adopt *adopt, int64_t ns) {
  // A loop of the program's own that embeds a libuv one comes back at every turn.
  bool known = !adopt->loop && adopt->head.value == thread->unresolved.head.value &&
               adopt->stack_pointer == thread->unresolved.stack_pointer && thread->unresolved_is_bare;
  // A libuv may have come by dlopen.
  if (!known && !thread->program->libuv && !thread->examined) program_examine(thread->program, 0);
  thread->examined = true;
  if (known) {
    take_loop(thread, &(struct loop_facts){.epoll_fd = (int)adopt->head.value}, ns);
  } else if (adopt->loop) {
    struct event_adopt bare = thread->unresolved;
    thread->unresolved = *adopt;
    resolve(thread, ns);
    thread->unresolved = bare;
  } else {
    thread->unresolved = *adopt;
    thread->attempts_left = SEARCH_ATTEMPTS;
    resolve(thread, ns);
    thread->unresolved_is_bare = !thread->ignored && !thread->facts.address;
  }
  if (!thread->ignored) loop_fold_event(&thread->fold, &adopt->head, ns);
}

void thread_found(struct thread *thread, const struct loop_facts *facts, uint64_t stack_pointer,
                  enum phase state, int64_t ns) {
  bool in_loop = facts->epoll_fd >= 0;
  if (in_loop && is_helper(thread, facts)) return;
  if (in_loop) take_loop(thread, facts, ns);
  if (in_loop && stack_pointer && thread->hinter->hint)
    thread->hinter->hint(thread->hinter->source, thread, 0, stack_pointer);
  if (thread->row.start_ns == UNMEASURED) thread->row.start_ns = ns;
  if (!thread->fold.observed) loop_fold_begin(&thread->fold, state, ns, state != PHASE_STARTUP);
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

void thread_event_slowly(struct thread *thread, const struct event *event, int64_t ns) {
  switch (event->kind) {
  case EVENT_ADOPT:
    on_adopt(thread, (const struct event_adopt *)event, ns);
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

// A loop without libuv has no return to tell of its end, but it closes its descriptor.
static void notice_closed_loop(struct thread *thread, int64_t ns) {
  const struct loop_fold *fold = &thread->fold;
  if (fold->is_libuv || !fold->observed || fold->waiting || fold->span.kind != EPISODE_STALL) return;
  g_autofree char *link = procfs_link("%d/fd/%d", thread->program->row.pid, thread->facts.epoll_fd);
  if (link ? strcmp(link, PROCFS_EPOLL) != 0 : errno == ENOENT)
    loop_fold_event(&thread->fold, &(struct event){.kind = EVENT_LEAVE}, ns);
}

int64_t thread_update(struct thread *thread, int64_t ns) {
  if (thread->watch.active) notice_closed_loop(thread, ns);
  if (thread->attempts_left > 0) resolve(thread, ns);
  thread->seen_ns = ns;
  return watch_update(&thread->watch, ns);
}

void thread_publish(struct thread *thread) {
  watch_publish(&thread->watch, thread->seen_ns);
  if (!is_worth_a_row(thread)) return;
  int64_t lag_ns;
  struct tick tick = loop_fold_open_tick(&thread->fold, thread->seen_ns, &lag_ns);
  bool shown = thread->fold.observed && thread->program->row.source != SOURCE_PROC;
  trace_write_open_tick(thread->program->context->writer, thread_loop_id(thread), shown ? &tick : NULL,
                        shown ? lag_ns : 0);
}

void thread_describe_handles(struct thread *thread) {
  struct loop_facts facts;
  if (!memory_read_loop(thread->program, thread->facts.address, &facts)) return;
  g_free(thread->handles);
  thread->handles = memory_describe_handles(thread->program, facts.address);
  if (thread->row.id) write_row(thread);
}
