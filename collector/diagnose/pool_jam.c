#include "collector/diagnose/pool_jam.h"

// Surveys cannot tell a request from a later one at the same address, except by its keeping its place this
// long.
#define SURVEYED_WAIT_NS (200 * NS_PER_MS)
// A queue that is late again within this time is the same episode.
#define QUIET_NS (100 * NS_PER_MS)

enum { KINDS_NAMED = 3, LEAST_HOLDER_DIVISOR = 20, QUEUE_SEARCHED = 1024 };

struct tally {
  const char *kind;
  int64_t count, total_ns, longest_ns;
  char *detail;  // of the longest
  uint64_t callback;
};

static void free_tally(void *tally) {
  g_free(((struct tally *)tally)->detail);
  g_free(tally);
}

static GHashTable *new_tallies(void) {
  return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_tally);
}

static void add_tally(GHashTable *tallies, const struct tally *more) {
  struct tally *tally = g_hash_table_lookup(tallies, more->kind);
  if (!tally) g_hash_table_insert(tallies, (char *)more->kind, tally = g_new0(struct tally, 1));
  tally->kind = more->kind;
  tally->callback = more->callback;
  tally->count += more->count;
  tally->total_ns += more->total_ns;
  if (more->longest_ns < tally->longest_ns) return;
  tally->longest_ns = more->longest_ns;
  g_free(tally->detail);
  tally->detail = g_strdup(more->detail);
}

static void count(GHashTable *tallies, const struct pool_request *request, int64_t ns) {
  add_tally(tallies,
            &(struct tally){request->work.kind, 1, ns, ns, (char *)request->work.detail, request->callback});
}

// A wait that a free worker would have ended is the scheduler's doing, not the pool's.
static bool is_late(const struct pool_jam *jam, const struct pool_request *request, int64_t ns) {
  const struct pool_fold *pool = jam->pool;
  int64_t threshold = jam->threshold_ns, waited = ns - request->work.queued_ns;
  if (request->surveys) return waited >= (pool->traced ? threshold : MAX(threshold, SURVEYED_WAIT_NS));
  return waited >= threshold &&
         (pool->threads == UNMEASURED ||
          pool_fold_full_ns(pool, request->slow, ns) - request->full_before_ns >= threshold);
}

static void note_late(struct pool_jam *jam, const struct pool_request *request, int64_t ns) {
  if (!jam->open) {
    jam->open = true;
    jam->start_ns = request->work.queued_ns;
    jam->began_earlier = request->surveys > 0;
    jam->waiters = new_tallies();
    jam->holders = new_tallies();
    jam->only_lookups = true;
  }
  jam->end_ns = ns;
  jam->only_lookups &= request->slow && (int32_t)jam->pool->running.length < jam->pool->threads;
}

void pool_jam_started(struct pool_jam *jam, const struct pool_request *request, int64_t ns) {
  if (!is_late(jam, request, ns)) return;
  note_late(jam, request, ns);
  count(jam->waiters, request, ns - request->work.queued_ns);
}

static int64_t held_ns(const struct pool_jam *jam, const struct pool_request *request, int64_t ns) {
  return MAX(0, ns - MAX(request->work.started_ns, jam->start_ns));
}

static const struct pool_request *oldest_late(const struct pool_jam *jam, int64_t ns) {
  const struct pool_fold *pool = jam->pool;
  const struct pool_request *oldest = pool->queued.head ? pool->queued.head->data : NULL;
  return oldest && is_late(jam, oldest, ns) ? oldest : NULL;
}

void pool_jam_finished(struct pool_jam *jam, const struct pool_request *request, int64_t ns) {
  const struct pool_request *late = oldest_late(jam, ns);
  if (late) note_late(jam, late, ns);
  if (jam->open && request->work.started_ns < jam->end_ns)
    count(jam->holders, request, held_ns(jam, request, jam->end_ns));
}

static int by_time(const void *left, const void *right) {
  int64_t first = ((const struct tally *)left)->total_ns, second = ((const struct tally *)right)->total_ns;
  return first != second ? (first < second) - (first > second)
                         : strcmp(((const struct tally *)left)->kind, ((const struct tally *)right)->kind);
}

// The tallies so far, with those of the requests that are still in a list; longest first.
static GList *rank(GHashTable *sum, GHashTable *tallies) {
  g_autoptr(GList) earlier = g_hash_table_get_values(tallies);
  for (const GList *each = earlier; each; each = each->next) add_tally(sum, each->data);
  return g_list_sort(g_hash_table_get_values(sum), by_time);
}

static void name_kinds(GString *text, const GList *tallies, bool waits) {
  int64_t most_ns = tallies ? ((const struct tally *)tallies->data)->total_ns : 0;
  for (int named = 0; tallies && named < KINDS_NAMED; tallies = tallies->next, named++) {
    const struct tally *tally = tallies->data;
    if (!waits && tally->total_ns < most_ns / LEAST_HOLDER_DIVISOR) break;
    g_string_append_printf(text, "%s%s", named ? ", " : "", tally->kind);
    if (waits)
      g_string_append_printf(text, " (%" G_GINT64_FORMAT ") up to %" G_GINT64_FORMAT "ms", tally->count,
                             tally->longest_ns / NS_PER_MS);
    if (!waits && tally->detail) g_string_append_printf(text, " %s", tally->detail);
  }
}

struct jam_verdict pool_jam_verdict(const struct pool_jam *jam) {
  const struct pool_fold *pool = jam->pool;
  int64_t ns = jam->end_ns, searched = 0;
  g_autoptr(GHashTable) waiting = new_tallies(), holding = new_tallies();
  for (const GList *each = pool->queued.head; each && searched++ < QUEUE_SEARCHED; each = each->next)
    if (is_late(jam, each->data, ns))
      count(waiting, each->data, ns - ((struct pool_request *)each->data)->work.queued_ns);
  for (const GList *each = pool->running.head; each; each = each->next)
    if (((struct pool_request *)each->data)->work.started_ns < ns)
      count(holding, each->data, held_ns(jam, each->data, ns));
  g_autoptr(GList) waiters = rank(waiting, jam->waiters), holders = rank(holding, jam->holders);

  GString *detail = g_string_new(NULL);
  if (jam->only_lookups) {
    int32_t allowed = (pool->threads + 1) / 2;
    g_string_printf(detail, "the %d worker%s that lookups may use", allowed, allowed == 1 ? "" : "s");
  } else {
    g_string_assign(detail, "the workers");
    if (pool->threads != UNMEASURED)
      g_string_printf(detail, pool->threads == 1 ? "%d worker" : "all %d workers", pool->threads);
  }
  g_string_append(detail, holders ? " held by " : " busy");
  name_kinds(detail, holders, false);
  g_string_append(detail, "; waiting: ");
  name_kinds(detail, waiters, true);

  const struct tally *holder = holders ? holders->data : NULL;
  return (struct jam_verdict){
      .detail = g_string_free(detail, FALSE),
      .advice = jam->only_lookups ? "Name lookups may use only half of the pool: cache them, use a resolver "
                                    "that needs no thread (dns.resolve), or raise UV_THREADPOOL_SIZE."
                                  : "Limit how much of this work runs at once, or raise UV_THREADPOOL_SIZE.",
      .callback = holder ? holder->callback : 0};
}

bool pool_jam_update(struct pool_jam *jam, int64_t ns) {
  const struct pool_request *late = oldest_late(jam, ns);
  if (late) note_late(jam, late, ns);
  return late != NULL;
}

bool pool_jam_is_over(const struct pool_jam *jam, int64_t ns) {
  return jam->open && ns - jam->end_ns > QUIET_NS;
}

void pool_jam_close(struct pool_jam *jam) {
  g_clear_pointer(&jam->waiters, g_hash_table_unref);
  g_clear_pointer(&jam->holders, g_hash_table_unref);
  jam->open = false;
}
