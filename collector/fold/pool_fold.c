#include "collector/fold/pool_fold.h"

#include <string.h>

enum { MAX_OUTSTANDING = 1 << 20, MAX_WORKERS = 8192 };

struct worker {
  int32_t number;
  uint64_t item;
};

void pool_fold_init(struct pool_fold *pool) {
  pool->threads = UNMEASURED;
  pool->requests = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  pool->workers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  pool->changes = g_array_new(FALSE, FALSE, sizeof(struct pool_depth));
}

static bool is_full(const struct pool_fold *pool, bool slow) {
  if (pool->threads == UNMEASURED) return false;
  return (int32_t)pool->running.length >= pool->threads ||
         (slow && pool->slow_running >= (pool->threads + 1) / 2);
}

int64_t pool_fold_full_ns(const struct pool_fold *pool, bool slow, int64_t ns) {
  return pool->full_ns[slow] + (is_full(pool, slow) ? MAX(0, ns - pool->last_ns) : 0);
}

// Returns the time, which never goes back.
static int64_t advance(struct pool_fold *pool, int64_t ns) {
  for (int slow = 0; slow < 2; slow++) pool->full_ns[slow] = pool_fold_full_ns(pool, slow, ns);
  return pool->last_ns = MAX(pool->last_ns, ns);
}

static void note_depths(struct pool_fold *pool, bool measured) {
  struct pool_depth depth = {pool->last_ns, UNMEASURED, UNMEASURED, UNMEASURED};
  if (measured)
    depth = (struct pool_depth){pool->last_ns, (int32_t)pool->queued.length, (int32_t)pool->running.length,
                                pool->finished};
  g_array_append_val(pool->changes, depth);
  pool->history = (struct pool_history){(struct pool_depth *)pool->changes->data, pool->changes->len};
  // A pool that has never been used has nothing to show.
  if (pool->used) pool->hooks->on_depth(pool->owner, &depth);
}

static void write_request(struct pool_fold *pool, struct pool_request *request) {
  request->changed = false;
  pool->hooks->on_work(pool->owner, &request->work);
}

static void unlist(struct pool_fold *pool, struct pool_request *request) {
  if (request->work.finished_ns != UNMEASURED) {
    pool->finished--;
  } else if (request->work.started_ns != UNMEASURED) {
    g_queue_unlink(&pool->running, &request->link);
    pool->slow_running -= request->slow;
  } else {
    g_queue_unlink(&pool->queued, &request->link);
  }
}

static void close_request(struct pool_fold *pool, struct pool_request *request) {
  unlist(pool, request);
  request->work.closed = true;
  // One that surveys merely glimpsed says nothing.
  if (!request->surveys || request->work.id) write_request(pool, request);
  g_hash_table_remove(pool->requests, GSIZE_TO_POINTER(request->item));
}

static struct pool_request *find(const struct pool_fold *pool, uint64_t item) {
  return g_hash_table_lookup(pool->requests, GSIZE_TO_POINTER(item));
}

static struct pool_request *add(struct pool_fold *pool, const struct event_queued *event, int32_t tid,
                                int64_t ns) {
  struct pool_request *request = find(pool, event->item);
  if (request) close_request(pool, request);  // its end went unseen
  if (g_hash_table_size(pool->requests) >= MAX_OUTSTANDING) {
    pool->lost++;
    return NULL;
  }
  pool->used = true;
  size_t length = strnlen(event->text, event->head.words * sizeof(u64) - offsetof(struct event_queued, text));
  struct work_facts facts = pool->hooks->describe(pool->owner, event, tid);
  request = g_malloc(sizeof *request + length + 1);
  *request = (struct pool_request){.item = event->item,
                                   .callback = facts.callback,
                                   .slow = facts.slow,
                                   .changed = true,
                                   .link.data = request,
                                   .full_before_ns = pool->full_ns[facts.slow],
                                   .work = {.loop = facts.loop,
                                            .kind = facts.kind,
                                            .detail = length ? request->detail : NULL,
                                            .queued_ns = ns,
                                            .started_ns = UNMEASURED,
                                            .finished_ns = UNMEASURED,
                                            .called_back_ns = UNMEASURED}};
  memcpy(request->detail, event->text, length);
  request->detail[length] = 0;
  g_hash_table_insert(pool->requests, GSIZE_TO_POINTER(request->item), request);
  g_queue_push_tail_link(&pool->queued, &request->link);
  return request;
}

static struct pool_request *add_from_memory(struct pool_fold *pool, uint64_t item, int64_t ns) {
  struct event_queued event;
  return pool->hooks->read_item(pool->owner, item, &event) ? add(pool, &event, 0, ns) : NULL;
}

static struct worker *find_worker(struct pool_fold *pool, int32_t tid) {
  struct worker *worker = g_hash_table_lookup(pool->workers, GINT_TO_POINTER(tid));
  if (worker || g_hash_table_size(pool->workers) >= MAX_WORKERS) return worker;
  worker = g_new0(struct worker, 1);
  g_hash_table_insert(pool->workers, GINT_TO_POINTER(tid), worker);
  worker->number = (int32_t)g_hash_table_size(pool->workers);
  return worker;
}

static void start(struct pool_fold *pool, struct pool_request *request, int32_t tid, int64_t ns) {
  struct worker *worker = find_worker(pool, tid);
  if (!worker || request->work.started_ns != UNMEASURED) return;
  if (request->work.queued_ns != UNMEASURED) pool->hooks->on_start(pool->owner, request, ns);
  unlist(pool, request);
  worker->item = request->item;
  request->work.worker = worker->number;
  request->work.started_ns = ns;
  request->changed = true;
  g_queue_push_tail_link(&pool->running, &request->link);
  pool->slow_running += request->slow;
}

static void finish(struct pool_fold *pool, struct pool_request *request, int64_t ns) {
  if (request->work.started_ns == UNMEASURED || request->work.finished_ns != UNMEASURED) return;
  pool->hooks->on_finish(pool->owner, request, ns);
  unlist(pool, request);
  request->work.finished_ns = ns;
  request->changed = true;
  pool->finished++;
}

void pool_fold_event(struct pool_fold *pool, int32_t tid, const struct event *event, int64_t ns) {
  uint64_t item = ((const struct event_work *)event)->item;
  ns = advance(pool, ns);
  if (event->kind == EVENT_QUEUED) {
    add(pool, (const struct event_queued *)event, tid, ns);
  } else {
    const struct worker *worker = item ? NULL : find_worker(pool, tid);
    struct pool_request *request = find(pool, worker ? worker->item : item);
    if (!request) return;
    if (event->kind == EVENT_STARTED) start(pool, request, tid, ns);
    if (event->kind == EVENT_FINISHED) finish(pool, request, ns);
    if (event->kind == EVENT_CALLED_BACK) {
      request->work.called_back_ns = ns;
      request->work.cancelled = event->value != 0;
      close_request(pool, request);
    }
  }
  note_depths(pool, true);
}

static void close_all(struct pool_fold *pool) {
  g_autoptr(GList) requests = g_hash_table_get_values(pool->requests);
  for (const GList *each = requests; each; each = each->next) close_request(pool, each->data);
}

void pool_fold_set_traced(struct pool_fold *pool, bool traced, int64_t ns) {
  if (traced == pool->traced) return;
  advance(pool, ns);
  if (!traced) close_all(pool);
  pool->traced = traced;
  note_depths(pool, traced);
}

// Memory is reused, so an item that has moved back in the queue is another request.
static void apply_sighting(struct pool_fold *pool, const struct sighting *seen, uint32_t position,
                           int64_t ns) {
  struct pool_request *request = find(pool, seen->item);
  bool same =
      request && (seen->tid || (request->work.started_ns == UNMEASURED && position <= request->position));
  if (request && !request->surveys) return;
  if (!same && (request = add_from_memory(pool, seen->item, ns)) && seen->tid)
    request->work.queued_ns = UNMEASURED;
  if (!request) return;
  request->surveys++;
  request->position = position;
  if (seen->tid) start(pool, request, seen->tid, ns);
}

void pool_fold_survey(struct pool_fold *pool, const GArray *sightings, bool workers_seen, int64_t ns) {
  if (!sightings->len && !g_hash_table_size(pool->requests)) return;
  ns = advance(pool, ns);
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  for (guint index = 0, position = 0; index < sightings->len; index++) {
    const struct sighting *sighting = &g_array_index(sightings, struct sighting, index);
    g_hash_table_add(seen, GSIZE_TO_POINTER(sighting->item));
    apply_sighting(pool, sighting, position += !sighting->tid, ns);
  }
  g_autoptr(GList) requests = g_hash_table_get_values(pool->requests);
  for (const GList *each = requests; each; each = each->next) {
    struct pool_request *request = each->data;
    bool running = request->work.started_ns != UNMEASURED;
    if (!request->surveys || g_hash_table_contains(seen, GSIZE_TO_POINTER(request->item)) ||
        (running && !workers_seen))
      continue;
    (running ? pool->hooks->on_finish : pool->hooks->on_start)(pool->owner, request, ns);
    close_request(pool, request);
  }
  note_depths(pool, pool->traced || workers_seen);
}

void pool_fold_end_pass(struct pool_fold *pool) {
  if (pool->changes->len < 2) return;
  g_array_remove_range(pool->changes, 0, pool->changes->len - 1);
  pool->history = (struct pool_history){(struct pool_depth *)pool->changes->data, 1};
}

void pool_fold_flush(struct pool_fold *pool) {
  GHashTableIter each;
  g_hash_table_iter_init(&each, pool->requests);
  for (struct pool_request *request; g_hash_table_iter_next(&each, NULL, (void **)&request);)
    if (request->changed && (pool->traced || request->surveys != 1 || request->work.worker))
      write_request(pool, request);
}

void pool_fold_clear(struct pool_fold *pool) {
  pool_fold_flush(pool);
  g_hash_table_unref(pool->requests);
  g_hash_table_unref(pool->workers);
  g_array_unref(pool->changes);
}
