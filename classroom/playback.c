#include "classroom/playback.h"

#include <string.h>

enum { MAX_WORK = 20 * 1000 };

static struct listing listing_new(const struct source_file *source) {
  g_autoptr(GString) text =
      g_string_new(source->text + (g_str_has_prefix(source->text, "\xef\xbb\xbf") ? 3 : 0));
  g_strchomp(text->str);
  g_auto(GStrv) pieces = g_strsplit(text->str, "\t", -1);
  g_autofree char *expanded = g_strjoinv("  ", pieces);
  struct listing listing = {g_path_get_basename(source->path), .lines = g_strsplit(expanded, "\n", -1)};
  for (; listing.lines[listing.count]; listing.count++)
    listing.width = MAX(listing.width, (int)g_utf8_strlen(listing.lines[listing.count], -1));
  return listing;
}

static void listing_clear(void *listing) {
  g_free(((struct listing *)listing)->name);
  g_strfreev(((struct listing *)listing)->lines);
}

static bool look_for_timers_last(void *timers_first, const struct tick *tick) {
  return *(bool *)timers_first = tick->segment_ns[SEGMENT_TIMERS_LAST] == 0;
}

// Since 1.45 libuv runs timers once before the first tick too, so only their coming last tells the two apart.
// A loop that never finished a tick does not show it, hence the version.
bool loop_runs_timers_first(struct trace *trace, const struct loop_status *loop) {
  bool first = !loop->process->libuv || strverscmp(loop->process->libuv, "1.45") < 0;
  if (first) trace_visit_ticks(trace, loop->loop.id, ALL_TIME, look_for_timers_last, &first);
  return first;
}

static void load_loop(struct playback *playback) {
  const struct process *process = playback->loop->process;
  playback->work = trace_work(playback->trace, process->id, 0, ALL_TIME, MAX_WORK);
  const struct pool_status *pool = trace_pool(playback->trace, process->id);
  if (pool && playback->work->len) playback->workers = CLAMP(pool->workers, 1, SCENE_MAX_WORKERS);
  playback->timers_first = loop_runs_timers_first(playback->trace, playback->loop);
  const char *runtime = process->runtime && strcmp(process->runtime, "epoll") != 0 ? process->runtime : "";
  bool add_libuv = process->libuv && !g_str_has_prefix(runtime, "libuv");
  playback->runtime = add_libuv ? g_strconcat(runtime, ", libuv ", process->libuv, NULL) : g_strdup(runtime);
}

struct playback *playback_open(const char *path, GError **error) {
  struct trace *trace = trace_open(path, error);
  if (!trace) return NULL;
  struct steps *steps = steps_read(trace);
  if (!steps) {
    trace_close(trace);
    (void)fail(error, "%s has no steps, as 'learn -o' did not make it; open it with 'loopscope view'", path);
    return NULL;
  }
  struct playback *playback = g_new(struct playback, 1);
  *playback =
      (struct playback){trace, steps, steps_sort(steps), .loop = trace_loop(trace, steps_at(steps, 0)->loop)};
  playback->listings = g_array_new(false, false, sizeof(struct listing));
  g_array_set_clear_func(playback->listings, listing_clear);
  for (guint i = 0; i < steps->sources->len; i++) {
    struct listing listing = listing_new(&g_array_index(steps->sources, struct source_file, i));
    playback->native |= g_str_has_suffix(listing.name, ".c");
    g_array_append_val(playback->listings, listing);
  }
  playback->loopless = playback->native;
  for (size_t i = 0; i < playback->count; i++)
    playback->loopless &= steps_at(steps, i)->queue >= QUEUE_WAITING_COUNT;
  if (playback->loop) {
    load_loop(playback);
  } else {
    playback->work = g_array_new(false, false, sizeof(struct work));
    playback->runtime = g_strdup("");
  }
  return playback;
}

void playback_free(struct playback *playback) {
  if (!playback) return;
  g_array_unref(playback->listings);
  g_array_unref(playback->work);
  g_free(playback->runtime);
  steps_free(playback->steps);
  trace_close(playback->trace);
  g_free(playback);
}

const struct step *playback_step(const struct playback *playback, size_t index) {
  return steps_at(playback->steps, index);
}

const struct listing *playback_listing(const struct playback *playback, struct place place) {
  return place.source ? &g_array_index(playback->listings, struct listing, place.source - 1) : NULL;
}

// Timers stand in the order in which they fall due, and the rest in the order in which they came.
static int64_t rank(const struct step *step) {
  return step->queued_ns + MAX(step->delay_ms, 0) * NS_PER_MS;
}

static void join_queue(const struct playback *playback, struct waiting *queue, size_t index) {
  queue->total++;
  size_t position = queue->shown;
  while (position &&
         rank(playback_step(playback, queue->steps[position - 1])) > rank(playback_step(playback, index)))
    position--;
  if (position == SCENE_MAX_ENTRIES) return;
  queue->shown = MIN(queue->shown + 1, SCENE_MAX_ENTRIES);
  memmove(&queue->steps[position + 1], &queue->steps[position],
          (queue->shown - 1 - position) * sizeof(size_t));
  queue->steps[position] = index;
}

static bool by(int64_t event_ns, int64_t time_ns) {
  return event_ns != UNMEASURED && event_ns <= time_ns;
}

static void add_work(struct scene *scene, const struct work *work, int64_t time_ns) {
  if (!by(work->queued_ns, time_ns) || by(work->called_back_ns, time_ns)) return;
  if (by(work->finished_ns, time_ns))
    scene->work_finished++;
  else if (!by(work->started_ns, time_ns))
    scene->work_queued++;
  else if (work->worker >= 1 && work->worker <= SCENE_MAX_WORKERS)
    scene->workers[work->worker - 1] = work->kind ? work->kind : "work";
}

void playback_scene(const struct playback *playback, size_t index, struct scene *scene) {
  *scene = (struct scene){0};
  int64_t time_ns = playback_step(playback, index)->end_ns;
  for (size_t i = index + 1; i < playback->steps->list->len; i++) {
    const struct step *step = playback_step(playback, i);
    if (step->queue < QUEUE_WAITING_COUNT && by(step->queued_ns, time_ns) && !by(step->cleared_ns, time_ns))
      join_queue(playback, &scene->queues[step->queue], i);
  }
  for (guint i = 0; i < playback->work->len; i++)
    add_work(scene, &g_array_index(playback->work, struct work, i), time_ns);
}

const struct work *playback_work(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  if (step->queue != QUEUE_IO || index == 0) return NULL;
  // Work is called back just before its callback starts, so the loop cannot have slept in between.
  int64_t after_ns = playback_step(playback, index - 1)->end_ns + MAX(step->slept_ns, 0);
  const struct work *found = NULL;
  for (guint i = 0; i < playback->work->len; i++) {
    const struct work *work = &g_array_index(playback->work, struct work, i);
    if (work->called_back_ns < after_ns || work->called_back_ns > (step->start_ns + step->end_ns) / 2)
      continue;
    found = work;
    after_ns = work->called_back_ns;
  }
  return found;
}

bool playback_has_queue(const struct playback *playback, enum queue queue) {
  if (queue == QUEUE_IDLE || queue == QUEUE_PREPARE || queue == QUEUE_CHECK) return playback->native;
  if (queue == QUEUE_NEXT_TICK || queue == QUEUE_PROMISES || queue == QUEUE_IMMEDIATES)
    return !playback->native;
  return true;
}

enum phase playback_phase(const struct playback *playback, int position) {
  return (enum phase)((position + !playback->timers_first) % PHASE_COUNT);
}
