#include "classroom/capture/capture.h"

#include <string.h>

#include "classroom/playback/playback.h"
#include "viewer/text.h"

enum { UNSETTLED_AWAIT_STATUS = 13 };

void capture_output(struct capture *capture, struct step *step, int64_t end) {
  size_t to = MIN((size_t)MAX(end, 0), capture->output_length);
  if (to <= capture->output_used) return;
  g_autoptr(GString) output = g_string_new(step->output);
  g_string_append_len(output, capture->output + capture->output_used, (gssize)(to - capture->output_used));
  step->output = steps_keep(capture->steps, output->str, (gssize)output->len);
  capture->output_used = to;
}

static const struct loop_status *main_loop(const struct capture *capture) {
  size_t count;
  const struct loop_status *loops = trace_loops(capture->trace, &count), *found = NULL;
  int32_t pid = capture->pid || !count ? capture->pid : loops[0].process->pid;
  // A wrapper that ends in exec has the same pid, so the last image is the program.
  for (size_t i = 0; i < count; i++)
    if (loops[i].loop.tid == pid && (!found || found->process != loops[i].process)) found = &loops[i];
  return found;
}

static char *describe_stop(const struct capture *capture) {
  switch (capture->stop) {
  case STOP_TIME:
    return g_strdup_printf("loopscope stopped the program at its limit of %s; -d sets another.",
                           format_duration(capture->limit_ns).text);
  case STOP_CALLBACKS:
    return g_strdup_printf("loopscope stopped the program at its limit of %s callbacks.",
                           format_count(STEPS_MAX_CALLBACKS).text);
  case STOP_RESOURCES:
    return g_strdup_printf("loopscope stopped the program at its limit of %s promises and requests.",
                           format_count(CAPTURE_MAX_RESOURCES).text);
  case STOP_OUTPUT:
    return g_strdup_printf("loopscope stopped the program at its limit of %s of output.",
                           format_size(STEPS_MAX_OUTPUT_BYTES).text);
  default:
    return g_strdup(
        "The client is done, so loopscope stopped the server, whose open socket keeps its loop alive.");
  }
}

static bool any_left_waiting(const struct steps *steps) {
  for (guint i = 0; i < steps->list->len; i++)
    if (steps_at(steps, i)->start_ns == UNMEASURED && steps_at(steps, i)->cleared_ns == UNMEASURED)
      return true;
  return false;
}

static bool awaits_in_vain(const struct capture *capture) {
  return capture->exit_status == UNSETTLED_AWAIT_STATUS && capture->top_await.source && !capture->error;
}

static char *describe_ending(const struct capture *capture, const struct loop_status *loop,
                             enum queue *queue) {
  *queue = capture->stop == STOP_CLIENT_DONE ? QUEUE_SERVED : QUEUE_STOPPED;
  if (capture->stop) return describe_stop(capture);
  if (loop && loop->process->exit_signal > 0)
    return g_strdup_printf("A signal ended the program: %s.", g_strsignal(loop->process->exit_signal));
  *queue = QUEUE_EXIT;
  if (capture->called_exit)
    return g_strdup_printf("process.exit ends the program with status %d, whatever is still queued.",
                           capture->exit_status);
  if (!capture->exit_status && any_left_waiting(capture->steps))
    return g_strdup(
        "Nothing keeps the loop alive, so the program exits. What still waits was unref'd, or was queued "
        "after the loop's last turn.");
  if (!capture->exit_status)
    return g_strdup("No active handle or request is left to keep a loop alive, so the program exits.");
  *queue = QUEUE_ERROR;
  if (awaits_in_vain(capture))
    return g_strdup_printf(
        "The top-level await on line %d never settled, and nothing is left that could settle it, so Node "
        "exits with status %d.",
        (int)capture->top_await.line, capture->exit_status);
  if (!capture->error) return g_strdup_printf("The program exits with status %d.", capture->exit_status);
  if (capture->rejection)
    return g_strdup_printf(
        "An unhandled rejection: the promise queue is empty and the rejected promise still has no handler, "
        "so Node ends the program. %s",
        capture->error);
  return g_strdup_printf("Nothing caught this error, so the program ends: %s", capture->error);
}

static void add_client_output(struct capture *capture, struct step *last) {
  g_autoptr(GString) output = g_string_new(last->output);
  g_auto(GStrv) lines = g_strsplit(capture->client_output, "\n", -1);
  if (output->len && output->str[output->len - 1] != '\n') g_string_append_c(output, '\n');
  for (char **line = lines; *line; line++)
    if (**line || line[1]) g_string_append_printf(output, "client: %s\n", *line);
  last->output = steps_keep(capture->steps, output->str, -1);
}

static void add_ending(struct capture *capture, const struct loop_status *loop) {
  int64_t end_ns = loop && loop->process->end_ns > 0 ? loop->process->end_ns
                                                     : trace_recording(capture->trace)->duration_ns;
  for (guint i = 0; i < capture->steps->list->len; i++)
    end_ns = MAX(end_ns, steps_at(capture->steps, i)->start_ns + 1);
  enum queue queue;
  g_autofree char *sentence = describe_ending(capture, loop, &queue);
  struct step *last = steps_add(capture->steps, queue, sentence);
  last->start_ns = last->end_ns = end_ns;
  last->phase = PHASE_OUTSIDE;
  if (queue == QUEUE_ERROR || capture->called_exit) last->code = capture->last_place;
  if (queue == QUEUE_ERROR && awaits_in_vain(capture)) last->code = capture->top_await;
  capture_output(capture, last, INT64_MAX);
  if (capture->client_output) add_client_output(capture, last);
}

// Walks the ticks and the steps together, both in time order.
struct placing {
  struct steps *steps;
  bool native;
  enum segment tick_begins;
  size_t next, count;
  int64_t tick, slept_ns;
};

// The middle of a callback is safest from any error between the two clocks. Code that no queue ran has no
// known end.
static int64_t instant_in(const struct step *step) {
  bool bounded = step->queue < QUEUE_WAITING_COUNT && step->end_ns != UNMEASURED;
  return bounded ? (step->start_ns + step->end_ns) / 2 : step->start_ns;
}

static bool place_in_tick(void *context, const struct tick *tick) {
  struct placing *placing = context;
  int64_t end_ns = tick->start_ns;
  for (enum segment segment = 0; segment < SEGMENT_COUNT; segment++) {
    if (segment == placing->tick_begins) placing->tick += tick->iterations;
    if (segment == SEGMENT_WAIT) placing->slept_ns += tick->segment_ns[segment];
    end_ns += tick->segment_ns[segment];
    for (; placing->next < placing->count; placing->next++) {
      struct step *step = steps_at(placing->steps, placing->next);
      if (instant_in(step) >= end_ns || !tick->segment_ns[segment]) break;
      step->phase = segment_phase(segment);
      step->tick = placing->tick;
      step->slept_ns = placing->slept_ns;
      placing->slept_ns = 0;
      if (step->queue >= QUEUE_WAITING_COUNT && !placing->native && step->end_ns > end_ns)
        step->end_ns = end_ns;
    }
  }
  return placing->next < placing->count;
}

// Node has one kind of native callback, and C lessons do not say which watcher they used: the phase tells.
static enum queue queue_of_phase(enum phase phase, bool native) {
  static const enum queue watchers[PHASE_COUNT] = {
      [PHASE_TIMERS] = QUEUE_TIMERS,   [PHASE_PENDING] = QUEUE_IO, [PHASE_IDLE] = QUEUE_IDLE,
      [PHASE_PREPARE] = QUEUE_PREPARE, [PHASE_POLL] = QUEUE_IO,    [PHASE_CHECK] = QUEUE_CHECK,
      [PHASE_CLOSING] = QUEUE_CLOSING};
  return phase == PHASE_CLOSING || (native && phase < PHASE_COUNT) ? watchers[phase] : QUEUE_IO;
}

// A script that is not followed line by line, and neither prints nor queues anything, leaves no sign of
// having run.
static void add_silent_main(struct capture *capture) {
  if (capture->steps->list->len || !capture->steps->sources->len || capture->error) return;
  struct step *step = steps_add(capture->steps, QUEUE_MAIN, "main script");
  step->code = (struct place){1, 1, INT32_MAX};
  step->start_ns = capture->loading_ns;
}

// Two chains of Node's own jobs may take turns, yet each is one step. The earlier is ended where the later
// begins, and what the two queue is there by the end of the step before it runs.
static void untangle_housekeeping(struct steps *steps, size_t ran) {
  for (size_t i = 1; i < ran; i++) {
    struct step *before = steps_at(steps, i - 1), *step = steps_at(steps, i);
    if (!before->housekeeping) continue;
    before->end_ns = MIN(before->end_ns, step->start_ns - 1);
    step->queued_ns = MIN(step->queued_ns, before->end_ns);
  }
}

// The earlier callback for the same report from epoll, or NULL.
static struct step *same_read(struct steps *steps, size_t index) {
  const struct step *step = steps_at(steps, index);
  if (step->trigger != TRIGGER_READABLE || step->phase != PHASE_POLL) return NULL;
  for (; index > 0 && steps_at(steps, index)->slept_ns <= 0; index--) {
    struct step *earlier = steps_at(steps, index - 1);
    if (earlier->tick != step->tick || earlier->phase != PHASE_POLL) break;
    if (earlier->queue == QUEUE_IO) return earlier->handle == step->handle ? earlier : NULL;
  }
  return NULL;
}

// One ready descriptor may bring several callbacks: Node's HTTP parser makes three for a request. Those in
// which none of the script runs become part of the step before.
static void join_reads(struct steps *steps, size_t ran) {
  for (size_t i = 1; i < ran; i++) {
    struct step *step = steps_at(steps, i), *earlier = same_read(steps, i);
    if (!earlier) continue;
    step->trigger = TRIGGER_SAME_READ;
    if (earlier != steps_at(steps, i - 1) || !step->housekeeping || *step->output) continue;
    earlier->end_ns = step->end_ns;
    g_array_remove_index(steps->list, (guint)i--);
    ran--;
  }
}

// Node closes some handles, such as a Worker's ports, with no call that the preload sees. All that is known
// is that it had happened by the time that the closing phase began.
static void date_close(struct steps *steps, size_t index) {
  struct step *step = steps_at(steps, index);
  g_autofree char *name = g_strconcat("close ", step->name, NULL);
  if (step->housekeeping) step->name = steps_keep(steps, name, -1);
  step->trigger = TRIGGER_NONE;
  while (index > 0 && steps_at(steps, index)->phase == PHASE_CLOSING &&
         steps_at(steps, index)->tick == step->tick)
    index--;
  step->queued_ns = MAX(step->queued_ns, steps_at(steps, index)->end_ns);
}

static bool any_from_loop(const struct steps *steps, size_t ran) {
  for (size_t i = 0; i < ran; i++)
    if (steps_at(steps, i)->queue > QUEUE_PROMISES && steps_at(steps, i)->queue < QUEUE_WAITING_COUNT)
      return true;
  return false;
}

void capture_finish(struct capture *capture) {
  const struct loop_status *loop = main_loop(capture);
  int64_t loop_id = loop ? loop->loop.id : 0;
  add_silent_main(capture);
  add_ending(capture, loop);
  size_t ran = steps_sort(capture->steps);
  bool timers_first = loop && loop_runs_timers_first(capture->trace, loop);
  struct placing placing = {capture->steps, capture->native,
                            timers_first ? SEGMENT_TIMERS_FIRST : SEGMENT_PENDING, .count = ran - 1};
  if (loop) trace_visit_ticks(capture->trace, loop_id, ALL_TIME, place_in_tick, &placing);
  bool never_looped = !loop && !capture->native && !any_from_loop(capture->steps, ran);
  for (size_t i = 0; i < ran; i++) {
    struct step *step = steps_at(capture->steps, i);
    step->loop = loop_id;
    if (never_looped && i + 1 < ran) step->phase = PHASE_STARTUP;
    if (step->end_ns == UNMEASURED) step->end_ns = steps_at(capture->steps, i + 1)->start_ns;
    // The probe takes a bare epoll_wait for a loop, but what main calls is in no phase of one.
    if (step->queue == QUEUE_MAIN && capture->native) step->phase = PHASE_STARTUP;
    if (step->queue == QUEUE_IO && step->phase == PHASE_CLOSING && !capture->native)
      date_close(capture->steps, i);
    if (step->queue == QUEUE_IO) step->queue = queue_of_phase(step->phase, capture->native);
    if (capture->cut_short_ns && step->start_ns <= capture->cut_short_ns && step->trigger != TRIGGER_EXIT) {
      steps_at(capture->steps, ran - 1)->phase = step->phase;
      steps_at(capture->steps, ran - 1)->tick = step->tick;
    }
  }
  untangle_housekeeping(capture->steps, ran);
  join_reads(capture->steps, ran);
}
