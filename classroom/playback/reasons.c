#include "classroom/playback/reasons.h"

#include <string.h>

#include "viewer/text.h"

char *step_where(const struct step *step) {
  if (step->phase == PHASE_TIMERS && step->tick == 0)
    return g_strdup("the timers phase that precedes tick 1");
  if (step->phase < PHASE_COUNT)
    return g_strdup_printf("the %s phase of tick %s", phase_name(step->phase), format_count(step->tick).text);
  if (step->phase == PHASE_STARTUP) return g_strdup("startup, before the first tick");
  return g_strdup(step->phase == PHASE_OUTSIDE ? "the time after the loop" : "a phase that was not measured");
}

char *step_held(const struct step *step) {
  if (step->queue >= QUEUE_EXIT || step->end_ns == UNMEASURED) return NULL;
  return g_strdup_printf("%s for %s", step->phase < PHASE_COUNT ? "held the loop" : "ran",
                         format_duration(MAX(step->end_ns - step->start_ns, 0)).text);
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): each entry is named, so no comma can be missed
static const char *const trigger_reasons[TRIGGER_COUNT] = {
    [TRIGGER_REACTION] = "Its promise is fulfilled, which queued this job.",
    [TRIGGER_REJECTION] = "Its promise is rejected, which queued this job.",
    [TRIGGER_FINALLY] = "Its promise has settled, which queued this job.",
    [TRIGGER_AFTER_FINALLY] =
        "The engine's job: finally waits for what its callback returned before it lets the outcome through.",
    [TRIGGER_PASS_VALUE] =
        "The engine's job: this link of the chain has no callback for a value, so it hands the value on.",
    [TRIGGER_PASS_ERROR] =
        "The engine's job: this link of the chain has no callback for an error, so it hands the error on.",
    [TRIGGER_RESUME] = "What it awaits is fulfilled, so a job takes the function up where it left off.",
    [TRIGGER_THROW] =
        "What it awaits is rejected, so a job takes the function up again, and the await throws.",
    [TRIGGER_YIELD] = "The engine's job: an async generator awaits a value before it hands it out.",
    [TRIGGER_ADOPT] =
        "The engine's job: a promise was resolved with another promise. To follow that one, it calls its "
        "then.",
    [TRIGGER_ADOPTED] =
        "The engine's job: the promise that was adopted has settled, so the one that follows it settles too.",
    [TRIGGER_THENABLE] =
        "A promise was resolved with an object that has a then. The engine calls that in a job, never at "
        "once.",
    [TRIGGER_COMBINATOR] =
        "The engine's job: one of the promises in the list has settled, and its outcome is taken in.",
    [TRIGGER_ENGINE] = "A job that the engine queued for itself, to settle one promise after another.",
    [TRIGGER_MODULE] = "This module and all that it imports are ready, so a promise job runs its top level.",
    [TRIGGER_MICROTASK] = "queueMicrotask put it straight into the promise queue.",
    [TRIGGER_SAME_READ] =
        "epoll was not asked again: this is a further callback for the descriptor that it reported ready.",
    [TRIGGER_NATIVE] =
        "No queue holds it: Node's own code runs between two callbacks, and queues what comes next.",
    [TRIGGER_LISTENER] = "No queue holds it: Node calls this function itself, between two callbacks.",
    [TRIGGER_BEFORE_EXIT] =
        "The loop has run dry, so Node emits 'beforeExit'. If a listener gives the loop more to do, it runs "
        "again.",
    [TRIGGER_EXIT] = "The program is ending, so Node emits 'exit'. The loop will not turn again.",
    [TRIGGER_UNCAUGHT_EXCEPTION] =
        "Nothing caught an error, so Node at once calls the listeners on `process` for that.",
    [TRIGGER_UNHANDLED_REJECTION] =
        "The promise queue is empty and a rejected promise still has no handler, so Node emits "
        "'unhandledRejection'.",
};

// What epoll reported, to follow "said that".
static const char *const readiness[TRIGGER_COUNT] = {
    [TRIGGER_CONNECTION] = "a client is waiting to be accepted",
    [TRIGGER_CONNECT] = "the attempt to connect is over",
    [TRIGGER_WRITE] = "this descriptor can be written to",
    [TRIGGER_CHILD] = "a child process has ended",
    [TRIGGER_SIGNAL] = "a signal has come",
    [TRIGGER_MESSAGE] = "the loop has been woken for a message or a thread's end",
};

static const char *const queue_reasons[QUEUE_COUNT] = {
    [QUEUE_NEXT_TICK] =
        "The call stack is empty, and Node empties the nextTick queue before it does anything else.",
    [QUEUE_IDLE] = "The idle phase calls each active idle handle on every tick, busy or not.",
    [QUEUE_PREPARE] = "The prepare phase calls each active prepare handle just before the loop polls.",
    [QUEUE_IMMEDIATES] =
        "Poll is over, and the check phase runs the immediates queued before it began, oldest first.",
    [QUEUE_CHECK] = "The check phase calls each active check handle just after the loop has polled.",
    [QUEUE_CLOSING] =
        "Its handle was closed. The closing phase calls back for each such handle, the last closed first.",
    [QUEUE_MAIN] =
        "The script runs from top to bottom first; the callbacks that it queues must wait until it ends.",
    [QUEUE_PROCESS] = "No queue holds it: Node calls listeners on `process` itself.",
};

// NOLINTEND(bugprone-suspicious-missing-comma)

static char *why_promise(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  const char *job = step->housekeeping ? "Node's own code uses promises too, and this job is one of those."
                    : trigger_reasons[step->trigger] ? trigger_reasons[step->trigger]
                                                     : trigger_reasons[TRIGGER_FINALLY];
  struct scene before = {0};
  if (index) scene_at(playback, (struct position){.step = index - 1}, &before);
  enum queue previous = index ? playback_step(playback, index - 1)->queue : QUEUE_MAIN;
  const char *turn = "";
  if (before.queues[QUEUE_NEXT_TICK].total && previous == QUEUE_MAIN)
    turn =
        " An ES module itself runs as a promise job, so that queue is emptied before nextTick gets a turn.";
  else if (before.queues[QUEUE_NEXT_TICK].total)
    turn = " Node empties the promise queue before it returns to nextTick.";
  else if (previous != QUEUE_PROMISES)
    turn = " No nextTick callback waits, so promise jobs run before the loop moves on.";
  return g_strconcat(job, turn, NULL);
}

// A timer of another delay that was due sooner, and yet ran later in the same phase; or NULL.
static const char *overtaken_timer(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  for (size_t i = index + 1; i < playback->count && playback_step(playback, i)->tick == step->tick; i++) {
    const struct step *later = playback_step(playback, i);
    if (later->due_ms != UNMEASURED && later->due_ms < step->due_ms && later->delay_ms != step->delay_ms &&
        !later->housekeeping)
      return playback->notes[i].title;
  }
  return NULL;
}

static char *why_timer(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  const char *before_ticks = "libuv runs timers once before its first tick";
  if (step->delay_ms == UNMEASURED)
    return step->tick == 0 ? g_strdup_printf("This timer is due already, and %s.", before_ticks)
                           : g_strdup("The timers phase asks the timer heap what is due, and this timer is.");
  int delay_ms = (int)step->delay_ms;
  const char *overtaken = overtaken_timer(playback, index);
  if (overtaken)
    return g_strdup_printf(
        "Node keeps one list for each duration, and runs all that is due in the %d ms list before it turns "
        "to another. So this goes before %s, which was due sooner.",
        delay_ms, overtaken);
  int64_t age_ns = MAX(step->start_ns - step->queued_ns, 0);
  if (age_ns < delay_ms * NS_PER_MS && step->trigger != TRIGGER_INTERVAL)
    return g_strdup_printf(
        "This %d ms timer was set only %s ago, yet it is due: libuv's clock counts whole milliseconds, and "
        "has moved on by %d.",
        delay_ms, format_duration(age_ns).text, delay_ms);
  g_autofree char *timer =
      step->trigger == TRIGGER_INTERVAL
          ? g_strdup_printf("This %d ms interval", delay_ms)
          : g_strdup_printf("This %d ms timer%s, set %s ago,", delay_ms,
                            delay_ms == 1 ? " (0 counts as 1)" : "", format_duration(age_ns).text);
  if (step->tick == 0) return g_strdup_printf("%s is due already, and %s.", timer, before_ticks);
  if (step->slept_ns < NS_PER_MS)
    return g_strdup_printf("%s is due, and the loop is in its timers phase.", timer);
  return g_strdup_printf("%s is due, and after sleeping %s the loop has come to its timers phase.", timer,
                         format_duration(step->slept_ns).text);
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
  if (step->phase != PHASE_POLL || step->trigger == TRIGGER_REQUEST)
    return g_strdup("Node's native side has a result for the script, and hands it over now.");
  if (step->trigger == TRIGGER_SAME_READ) return g_strdup(trigger_reasons[step->trigger]);
  const char *news = readiness[step->trigger] ? readiness[step->trigger] : "this descriptor is ready";
  if (step->slept_ns < NS_PER_MS)
    return g_strdup_printf("The poll phase asked epoll, which said that %s.", news);
  return g_strdup_printf("The loop slept %s in epoll, until the kernel said that %s.",
                         format_duration(step->slept_ns).text, news);
}

char *reason_for_step(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  if (step->queue >= QUEUE_EXIT) return g_strdup(step->name);
  if (step->queue == QUEUE_PROMISES) return why_promise(playback, index);
  if (step->queue == QUEUE_TIMERS) return why_timer(playback, index);
  if (step->queue == QUEUE_IO) return why_io(playback, index);
  if (step->queue == QUEUE_PROCESS && trigger_reasons[step->trigger])
    return g_strdup(trigger_reasons[step->trigger]);
  if (step->queue == QUEUE_MAIN && playback->native)
    return g_strdup("main calls it directly; no queue is involved.");
  if (step->queue == QUEUE_MAIN && step->phase < PHASE_COUNT)
    return g_strdup(
        "Node read this ES module through the loop, which is therefore turning already when the script "
        "runs.");
  if (step->queue == QUEUE_NEXT_TICK && index && playback_step(playback, index - 1)->queue == QUEUE_PROMISES)
    return g_strdup(
        "The promise queue is empty, so Node returns to the nextTick queue before the loop moves on.");
  return g_strdup(queue_reasons[step->queue]);
}

// Without its line.
static char *name_in(const char *call) {
  const char *colon = strrchr(call, ':');
  return colon ? g_strndup(call, (size_t)(colon - call)) : g_strdup(call);
}

char *reason_for_moment(const struct moment *moment, bool first_of_step) {
  g_auto(GStrv) calls = g_strsplit(moment->stack, "\n", 3);
  g_autofree char *name = name_in(calls[0]), *caller = calls[1] ? name_in(calls[1]) : NULL;
  int line = (int)moment->place.line;
  switch (moment->kind) {
  case MOMENT_CALL:
    if (caller && !first_of_step)
      return g_strdup_printf("%s calls %s, which goes on top of the stack. Line %d is next.", caller, name,
                             line);
    return g_strdup_printf("%s goes on the stack. Line %d is next.", name, line);
  case MOMENT_BACK:
    return g_strdup_printf("%s is on top of the stack again, and goes on with line %d.", name, line);
  case MOMENT_RETURN:
    return g_strdup_printf("%s is done, and leaves the stack%s%s.", name, caller ? ": back to " : "",
                           caller ? caller : "");
  case MOMENT_AWAIT:
    return g_strdup_printf(
        "%s must wait on line %d, so it leaves the stack%s%s. A promise job will resume it.", name, line,
        caller ? " and returns to " : "", caller ? caller : "");
  case MOMENT_RESUME:
    return g_strdup_printf("The wait on line %d is over. %s is back on the stack, with no caller beneath it.",
                           line, name);
  case MOMENT_HOT:
    return g_strdup_printf(
        "%s has run too many lines to follow. From here on it is shown only where it prints or schedules "
        "something.",
        name);
  default:
    return g_strdup_printf("%s comes to line %d.", name, line);
  }
}
