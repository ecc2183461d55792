// What is said of a step: its label, where in the loop it ran, and why then.
#include "classroom/playback.h"
#include "viewer/text.h"

const char *step_title(const struct step *step) {
  return step->queue >= QUEUE_EXIT ? queue_name(step->queue) : step->name;
}

char *step_label(const struct step *step) {
  if (step->delay_ms == UNMEASURED) return g_strdup(step_title(step));
  return g_strdup_printf("%s (%d ms)", step->name, (int)step->delay_ms);
}

char *step_where(const struct step *step) {
  if (step->phase == PHASE_TIMERS && step->tick == 0)
    return g_strdup("the timers phase that precedes tick 1");
  if (step->phase < PHASE_COUNT)
    return g_strdup_printf("the %s phase of tick %s", phase_name(step->phase), format_count(step->tick).text);
  if (step->phase == PHASE_STARTUP) return g_strdup("startup, before the first tick");
  return g_strdup(step->phase == PHASE_OUTSIDE ? "the time after the loop" : "a phase that was not measured");
}

static char *why_promise(const struct playback *playback, size_t index) {
  struct scene before = {0};
  if (index) playback_scene(playback, index - 1, &before);
  if (!before.queues[QUEUE_NEXT_TICK].total)
    return g_strdup(
        "Its promise has settled and no nextTick callback waits, so it runs before the loop moves on.");
  if (playback_step(playback, index - 1)->queue == QUEUE_MAIN)
    return g_strdup(
        "An ES module runs as a promise job, so the promise queue is emptied before nextTick gets a turn.");
  return g_strdup(
      "Once Node has begun on the promise queue it empties it, and only then returns to nextTick.");
}

static char *why_timer(const struct step *step) {
  if (step->tick == 0)
    return g_strdup("This timer is due already, and libuv runs timers once before its first tick.");
  if (step->delay_ms == UNMEASURED)
    return g_strdup("The timers phase asks the timer heap what is due, and this timer is.");
  g_autofree char *slept = step->slept_ns >= NS_PER_MS
                               ? g_strdup_printf("after sleeping %s ", format_duration(step->slept_ns).text)
                               : g_strdup("");
  return g_strdup_printf("This %d ms timer, set %s ago, is due, and %sthe loop has come to its timers phase.",
                         (int)step->delay_ms, format_duration(MAX(step->start_ns - step->queued_ns, 0)).text,
                         slept);
}

static char *why_io(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  const struct work *work = playback_work(playback, index);
  if (work && work->worker)
    return g_strdup_printf(
        "Pool worker %d finished %s and signalled the loop, which takes the result in its %s phase.",
        work->worker, work->kind ? work->kind : "its work", phase_name(step->phase));
  if (step->phase == PHASE_PENDING)
    return g_strdup(
        "The operation was over at once, and libuv put its callback off until the pending phase.");
  if (step->phase != PHASE_POLL)
    return g_strdup("Node's native side has a result for the script, and hands it over now.");
  if (step->slept_ns < NS_PER_MS)
    return g_strdup("The poll phase asked epoll which descriptors are ready, and this one is.");
  return g_strdup_printf("The loop slept %s in epoll, until the kernel said that this descriptor is ready.",
                         format_duration(step->slept_ns).text);
}

static const char *const plain_reasons[QUEUE_COUNT] = {
    [QUEUE_NEXT_TICK] =
        "The call stack is empty, and Node empties the nextTick queue before it does anything else.",
    [QUEUE_IDLE] = "The idle phase calls each active idle handle on every tick, busy or not.",
    [QUEUE_PREPARE] = "The prepare phase calls each active prepare handle just before the loop polls.",
    [QUEUE_IMMEDIATES] =
        "Poll is over, and the check phase runs the immediates queued before it began, oldest first.",
    [QUEUE_CHECK] = "The check phase calls each active check handle just after the loop has polled.",
    [QUEUE_CLOSING] = "Its handle was closed, and the closing phase calls back for every such handle.",
    [QUEUE_MAIN] =
        "The script runs from top to bottom first; the callbacks that it queues must wait until it ends.",
    [QUEUE_PROCESS] =
        "No queue holds it: Node calls listeners on `process` itself, as when the loop has run dry.",
};

char *playback_why(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  if (step->queue == QUEUE_PROMISES) return why_promise(playback, index);
  if (step->queue == QUEUE_TIMERS) return why_timer(step);
  if (step->queue == QUEUE_IO) return why_io(playback, index);
  if (step->queue == QUEUE_MAIN && playback->native)
    return g_strdup("main calls it directly; no queue is involved.");
  if (step->queue == QUEUE_MAIN && step->phase < PHASE_COUNT)
    return g_strdup(
        "Node read this ES module through the loop, which is therefore turning already when the script "
        "runs.");
  if (step->queue == QUEUE_NEXT_TICK && index && playback_step(playback, index - 1)->queue == QUEUE_PROMISES)
    return g_strdup(
        "The promise queue is empty, so Node returns to the nextTick queue before the loop moves on.");
  return g_strdup(step->queue >= QUEUE_EXIT ? step->name : plain_reasons[step->queue]);
}
