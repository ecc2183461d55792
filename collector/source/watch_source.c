#include "collector/source/watch_source.h"

#include "collector/proc/procfs.h"
#include "collector/source/lookout.h"
#include "collector/source/loop_search.h"
#include "collector/source/marking.h"
#include "collector/tracee/adoption.h"
#include "trace/each.h"

// A stall that begins from a wait is placed exactly however late it is seen, and only its first samples are
// missed. So a loop that has long been in one wait is looked at in this share of the threshold.
#define RESTING_SHARE 0.4
#define RESTING_AFTER_NS (100 * NS_PER_MS)

enum turn {
  TURN_BEGUN,  // it has had its first look, and the fold has yet to hear the last events from before that
  TURN_WATCHED,
  TURN_HANDED_BACK,  // at its latest look
};

struct watched {
  enum turn turn;
  struct lookout lookout;
  struct watcher watcher;
  int64_t due_ns;
  int64_t held_wake_ns;  // of the last wake from the kernel that was kept from the fold
};

struct watching {
  struct tracee *tracee;
  const struct tracee_setup *setup;
  int64_t zero_ns;
  GHashTable *loops;  // of struct watched, by tid
  struct loop_search search;
  struct stretch stretch;
  uint64_t ticks;
  int64_t rest_until_ns;  // while all its loops rest
  bool hooked;
};

bool watch_source_suits(const struct loaded_libuv *uv) {
  return uv->code && lookout_find_default(uv->proc, uv->code->run_start + uv->bias);
}

struct watching *watching_new(struct tracee *tracee, const struct tracee_setup *setup, bool hooked) {
  struct watching watching = {
      .tracee = tracee,
      .setup = setup,
      .hooked = hooked,
      .zero_ns = setup->clock->host_start_ns + procfs_monotonic_offset(tracee_pid(tracee)),
      .loops = g_hash_table_new_full(NULL, NULL, NULL, g_free),
      .search = loop_search_new(),
      .stretch.kind = STRETCH_WATCHED};
  return g_memdup2(&watching, sizeof watching);
}

void watching_free(struct watching *watching, int64_t ns) {
  marking_update(watching->tracee, &watching->stretch, false, ns);
  loop_search_clear(&watching->search);
  g_hash_table_unref(watching->loops);
  g_free(watching);
}

static bool has_counters(const struct thread *thread) {
  return thread_loop(thread)->address && thread_loop(thread)->counts_idle;
}

bool watching_can_cover(const struct watching *watching) {
  EACH_VALUE(struct thread, thread, tracee_threads(watching->tracee)) {
    const struct loop_fold *fold = thread_fold(thread);
    if ((fold->observed || thread_loop(thread)->epoll_fd >= 0) &&
        !(has_counters(thread) && fold->counts_iterations))
      return false;
  }
  return true;
}

uint64_t watching_ticks(const struct watching *watching) {
  return watching->ticks;
}

static struct watched *find(const struct watching *watching, pid_t tid) {
  return g_hash_table_lookup(watching->loops, GINT_TO_POINTER(tid));
}

static void emit(void *thread, const struct event *event, int64_t ns) {
  thread_event(thread, event, ns);
}

static struct watched *begin(struct watching *watching, struct thread *thread) {
  bool counts = thread_fold(thread)->counts_iterations;
  g_autofree struct watched *watched = g_new(struct watched, 1);
  *watched = (struct watched){.lookout = {tracee_libuv(watching->tracee)->proc, watching->setup->clock,
                                          watching->zero_ns, thread_loop(thread)->address, counts},
                              .watcher = {thread, emit, watching->setup->threshold_ns, counts},
                              .held_wake_ns = INT64_MIN};
  if (!lookout_look(&watched->lookout)) return NULL;
  g_hash_table_insert(watching->loops, GINT_TO_POINTER(thread_tid(thread)), watched);
  return g_steal_pointer(&watched);
}

void watching_take_over(struct watching *watching) {
  EACH_VALUE(struct thread, thread, tracee_threads(watching->tracee)) {
    const struct watched *watched = find(watching, thread_tid(thread));
    if (has_counters(thread) && (!watched || watched->turn == TURN_HANDED_BACK)) begin(watching, thread);
  }
}

// Brings the fold to where the latest look found the loop.
static void join(struct watched *watched, struct thread *thread) {
  const struct look *look = &watched->lookout.look;
  bool behind =
      adoption_join_counters(thread, look->iterations, look->waiting, look->idle_ns > 0, look->time_ns);
  watcher_begin(&watched->watcher, look, thread_fold(thread)->span.start_ns);
  if (behind) watcher_catch_up(&watched->watcher);
  watched->turn = TURN_WATCHED;
}

// False if the loop has been closed.
static bool step(struct watching *watching, struct watched *watched, struct thread *thread) {
  const struct look *look = &watched->lookout.look, *last = &watched->watcher.last;
  if (!lookout_look(&watched->lookout)) return false;
  if (!look->waiting || !last->waiting || look->wait_start_ns != last->wait_start_ns) {
    tracee_stir(watching->tracee);
    watching->search.ran = true;
    watching->ticks += look->iterations - last->iterations;
  }
  if (!watcher_step(&watched->watcher, look)) {
    thread_gap(thread);
    tracee_lose(watching->tracee, 1, look->time_ns);
    join(watched, thread);
  }
  return true;
}

// libuv notes the end of a wait a little after the kernel has told of it.
static bool is_untold_wake(const struct watched *watched, int64_t wake_ns) {
  return watched->lookout.look.waiting && wake_ns > watched->lookout.look.wait_start_ns;
}

static void hand_back(struct watched *watched, struct thread *thread) {
  watched->turn = TURN_HANDED_BACK;
  if (is_untold_wake(watched, watched->held_wake_ns))
    thread_event(thread, &(struct event){.kind = EVENT_WAKE, .flags = EVENT_UNCOUNTED},
                 watched->held_wake_ns);
}

bool watching_lets_pass(struct watching *watching, pid_t tid, const struct event *event, int64_t ns) {
  struct watched *watched = find(watching, tid);
  if (!watched) return watching->hooked || event->kind == EVENT_ADOPT;
  int64_t look_ns = watched->lookout.look.time_ns;
  if (watched->turn == TURN_HANDED_BACK)
    return ns >= look_ns || (event->kind == EVENT_WAKE && is_untold_wake(watched, ns));
  if (watched->turn == TURN_BEGUN && ns < look_ns) return true;
  if (event->kind == EVENT_WAKE) watched->held_wake_ns = ns;
  return false;
}

// At the next pass, unless it rests. Returns when it wants a pass for that.
static int64_t plan_look(const struct watching *watching, struct watched *watched,
                         const struct thread *thread) {
  const struct look *look = &watched->lookout.look;
  int64_t threshold_ns = watching->setup->threshold_ns;
  if (look->waiting && look->time_ns - look->wait_start_ns >= RESTING_AFTER_NS)
    watched->due_ns =
        MIN(look->time_ns + MIN((int64_t)((double)threshold_ns * RESTING_SHARE), RESTING_AFTER_NS),
            loop_fold_deadline(thread_fold(thread)));
  return look->time_ns + watcher_period_ns(&watched->watcher, NS_PER_S);
}

static int64_t look_at(struct watching *watching, struct thread *thread, GArray *closed, int64_t ns) {
  pid_t tid = thread_tid(thread);
  struct watched *watched = find(watching, tid);
  bool is_current = watched && watched->turn != TURN_HANDED_BACK && watched->watcher.owner == thread &&
                    watched->lookout.loop == thread_loop(thread)->address;
  if (watching->hooked ? !is_current : is_current && ns < watched->due_ns) return INT64_MAX;
  if (!is_current) watched = begin(watching, thread);
  if (watched && (watched->turn == TURN_BEGUN || !thread_fold(thread)->observed)) join(watched, thread);
  if (!watched || !step(watching, watched, thread)) {
    g_array_append_val(closed, tid);
    return INT64_MAX;
  }
  if (!watching->hooked) return plan_look(watching, watched, thread);
  hand_back(watched, thread);
  return INT64_MAX;
}

static gboolean has_ended(void *tid, void *watched, void *tracee) {
  return tracee_find_thread(tracee, GPOINTER_TO_INT(tid)) != ((struct watched *)watched)->watcher.owner;
}

int64_t watching_look(struct watching *watching, bool hooked, int64_t ns) {
  struct tracee *tracee = watching->tracee;
  int64_t due_ns = INT64_MAX;
  if (!hooked && !watching->hooked && ns < watching->rest_until_ns) return due_ns;
  watching->hooked = hooked;
  watching->rest_until_ns = g_hash_table_size(tracee_threads(tracee)) ? ns + RESTING_AFTER_NS : 0;
  g_hash_table_foreach_remove(watching->loops, has_ended, tracee);
  loop_search_update(&watching->search, tracee, hooked, ns);
  g_autoptr(GArray) closed = g_array_new(FALSE, FALSE, sizeof(pid_t));
  EACH_VALUE(struct thread, thread, tracee_threads(tracee)) {
    int64_t wanted_ns = has_counters(thread) ? look_at(watching, thread, closed, ns) : INT64_MAX;
    const struct watched *watched = find(watching, thread_tid(thread));
    due_ns = MIN(due_ns, wanted_ns);
    watching->rest_until_ns = MIN(watching->rest_until_ns, watched ? watched->due_ns : 0);
  }
  EACH (pid_t, tid, closed) {
    g_hash_table_remove(watching->loops, GINT_TO_POINTER(*tid));
    tracee_end_thread(tracee, *tid, tracee_seen_ns(tracee));
    tracee_suspect_exec(tracee);
    tracee_stir(tracee);
    // Another thread may have taken its place in the count.
    watching->search.thread_count = 0;
    watching->search.ran = true;
  }
  marking_update(tracee, &watching->stretch, !hooked && g_hash_table_size(watching->loops), ns);
  return due_ns;
}

struct watch_feed {
  struct feed feed;
  struct watching *watching;
  int64_t due_ns;
};

static int64_t drain(struct feed *feed, int64_t ns) {
  struct watch_feed *source = (struct watch_feed *)feed;
  struct tracee *tracee = source->watching->tracee;
  if (ns < source->watching->rest_until_ns) return ns;
  source->due_ns = watching_look(source->watching, false, ns);
  // What the census finds of any other loop would never be followed up.
  EACH_VALUE(struct thread, thread, tracee_threads(tracee)) {
    if (has_counters(thread) || !thread_fold(thread)->observed) continue;
    thread_gap(thread);
    if (thread_loop(thread)->epoll_fd >= 0)
      tracee_note(tracee, "Some of its loops keep no counters, and are not shown without eBPF.");
  }
  return ns;
}

static int64_t settle(struct feed *feed, int64_t ns) {
  (void)ns;
  struct watch_feed *source = (struct watch_feed *)feed;
  for (struct loop_hint unwanted; tracee_take_hint(source->watching->tracee, &unwanted);) continue;
  return source->due_ns;
}

static int64_t close_source(struct feed *feed, int64_t ns, bool exited) {
  g_autofree struct watch_feed *source = (struct watch_feed *)feed;
  (void)exited;
  watching_free(source->watching, ns);
  return ns;
}

struct feed *watch_source_start(struct tracee *tracee, const struct tracee_setup *setup) {
  static const struct feed_methods methods = {.drain = drain, .settle = settle, .close = close_source};
  if (!tracee_libuv(tracee)->code->counts_iterations)
    tracee_note(tracee,
                "Its libuv counts no ticks, so watching finds too few, and misses a stall that keeps setting "
                "timers.");
  struct watch_feed source = {{&methods}, watching_new(tracee, setup, false), INT64_MAX};
  return g_memdup2(&source, sizeof source);
}
