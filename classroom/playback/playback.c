#include "classroom/playback/playback.h"

#include <string.h>

#include "classroom/playback/labels.h"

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
  if (pool && playback->work->len) playback->workers = CLAMP(pool->workers, 1, PLAYBACK_MAX_WORKERS);
  playback->timers_first = loop_runs_timers_first(playback->trace, playback->loop);
  const char *runtime = process->runtime && strcmp(process->runtime, "epoll") != 0 ? process->runtime : "";
  bool add_libuv = process->libuv && !g_str_has_prefix(runtime, "libuv");
  playback->runtime = add_libuv ? g_strconcat(runtime, ", libuv ", process->libuv, NULL) : g_strdup(runtime);
}

// The last step that had started by then, or the first.
static size_t step_at_time(const struct playback *playback, int64_t time_ns) {
  size_t low = 0, high = playback->count;
  while (high - low > 1) {
    size_t middle = low + (high - low) / 2;
    *(playback_step(playback, middle)->start_ns <= time_ns ? &low : &high) = middle;
  }
  return low;
}

static void take_notes(struct playback *playback) {
  const struct steps *steps = playback->steps;
  playback->notes = g_new0(struct step_notes, steps->list->len);
  // There must be a step to begin and to end on when those are hidden.
  steps_at(steps, 0)->housekeeping = steps_at(steps, playback->count - 1)->housekeeping = false;
  size_t printed = 0;
  for (size_t i = 0; i < steps->list->len; i++) {
    const struct step *step = playback_step(playback, i);
    playback->notes[i].cause = MIN(step_at_time(playback, step->queued_ns), i);
    playback->notes[i].printed_before = printed;
    printed += strlen(step->output);
    playback->has_housekeeping |= step->housekeeping && i < playback->count;
  }
  for (guint i = 0; i < steps->moments->len; i++) {
    const struct moment *moment = &g_array_index(steps->moments, struct moment, i);
    struct step_notes *notes = &playback->notes[step_at_time(playback, moment->time_ns)];
    if (!notes->moments) notes->moments = moment;
    notes->moment_count += notes->moments + notes->moment_count == moment;
  }
  labels_assign(playback);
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
  take_notes(playback);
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
  for (size_t i = 0; i < playback->steps->list->len; i++) {
    g_free(playback->notes[i].title);
    g_free(playback->notes[i].label);
  }
  g_free(playback->notes);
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

size_t playback_printed(const struct playback *playback, size_t index, const struct moment *moment) {
  const char *output = playback_step(playback, index)->output;
  size_t bytes = (size_t)CLAMP(moment->output_bytes - (int64_t)playback->notes[index].printed_before, 0,
                               (int64_t)strlen(output));
  const char *end;
  g_utf8_validate_len(output, bytes, &end);
  return (size_t)(end - output);
}

const struct work *playback_work(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  if (step->queue != QUEUE_IO || index == 0 || (step->trigger && step->trigger != TRIGGER_REQUEST))
    return NULL;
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
