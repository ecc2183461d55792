#include "collector/diagnose/load.h"

#include "collector/diagnose/wording.h"

#define BUSY_SHARE (2.0 / 3)
#define BUSY_NS (2 * NS_PER_S)
#define ACCEPT_BACKLOG_NS NS_PER_S
#define LONG_WAIT_THRESHOLDS 4
#define LONGEST_UNJUDGED_NS (5 * NS_PER_S)
#define CULPRIT_SHARE 0.5
#define SATURATED_SHARE 0.9
#define SATURATED_NS (5 * NS_PER_S)
// A tick this short has no time for work, even on a crowded machine.
#define SPINNING_TICK_NS (50 * NS_PER_US)
// A job that is cut into very small slices turns as fast, but spends its time in its own code.
#define MOST_SPINNER_SHARE 0.6

static double busy_share(const struct load_window *window) {
  return (double)window->load.busy_ns / (double)window->length_ns;
}

bool load_window_is_busy(const struct load_window *window) {
  return busy_share(window) >= BUSY_SHARE && 2 * window->stalled_ns < window->length_ns;
}

bool load_window_races(const struct load_window *window) {
  const struct loop_load *load = &window->load;
  return busy_share(window) >= BUSY_SHARE && load->turns * SPINNING_TICK_NS > window->length_ns &&
         3 * load->wakes_with_several < MAX(load->wakes, 1);
}

// One descriptor that is often ready but takes little time may be only the runtime waking its own loop, as
// it does to collect garbage while a long job runs in slices.
static bool io_waits(const struct load_window *window) {
  const struct loop_load *load = &window->load;
  return load->wakes > 0 && 3 * load->wakes_with_io >= load->wakes &&
         (3 * load->wakes_with_several >= load->wakes || 5 * load->poll_ns >= window->length_ns);
}

void load_spell_add(struct load_spell *spell, const struct load_window *window) {
  spell->length_ns += window->length_ns;
  spell->busy_ns += window->load.busy_ns;
  spell->turns += window->load.turns;
  if (load_window_races(window) && !window->moved_data) spell->spinning_ns += window->length_ns;
  if (window->read_an_end) spell->reading_an_end_ns += window->length_ns;
  spell->saturated_ns =
      busy_share(window) > SATURATED_SHARE && io_waits(window) ? spell->saturated_ns + window->length_ns : 0;
  spell->longest_saturated_ns = MAX(spell->longest_saturated_ns, spell->saturated_ns);
}

static int percent_busy(const struct load_spell *spell) {
  return (int)(100 * spell->busy_ns / spell->length_ns);
}

static bool judge_as(enum cause cause, char *seen, const struct evidence *evidence,
                     const struct setting *setting, struct verdict *verdict) {
  g_autofree char *detail = seen;
  *verdict = verdict_on_fault(evidence, setting, cause, detail);
  bool holds = cause == CAUSE_SPINNING    ? verdict->culprit_share < MOST_SPINNER_SHARE
               : cause == CAUSE_LOOP_BUSY ? verdict->culprit && verdict->culprit->application &&
                                                verdict->culprit_share > CULPRIT_SHARE
                                          : true;
  if (holds) return true;
  verdict_clear(verdict);
  *verdict = (struct verdict){0};
  return false;
}

static bool judge_spinning(const struct load_spell *spell, const struct evidence *evidence,
                           const struct setting *setting, struct verdict *verdict) {
  if (spell->spinning_ns < BUSY_NS || 2 * spell->spinning_ns <= spell->length_ns) return false;
  double turns = (double)spell->turns * NS_PER_S / (double)spell->length_ns;
  bool at_end = 2 * spell->reading_an_end_ns > spell->spinning_ns;
  char *seen = g_strdup_printf("it turned %.0f thousand times a second, and read and wrote nothing%s",
                               turns / 1000, at_end ? ", though a descriptor was always ready" : "");
  if (!judge_as(CAUSE_SPINNING, seen, evidence, setting, verdict)) return false;
  if (at_end) {
    g_free(verdict->advice);
    verdict->advice = wording_advice_on_ended_stream();
  }
  return true;
}

bool load_spell_judge(const struct load_spell *spell, const struct evidence *evidence,
                      const struct setting *setting, bool is_worker, struct verdict *verdict) {
  if (spell->length_ns < BUSY_NS) return false;
  int busy = percent_busy(spell);
  return judge_spinning(spell, evidence, setting, verdict) ||
         (spell->longest_saturated_ns >= SATURATED_NS &&
          judge_as(CAUSE_LOOP_SATURATED, g_strdup_printf("%d%% busy, with I/O waiting", busy), evidence,
                   setting, verdict)) ||
         (!is_worker &&
          judge_as(CAUSE_LOOP_BUSY, g_strdup_printf("%d%% busy", busy), evidence, setting, verdict));
}

struct verdict load_spell_last_verdict(const struct load_spell *spell, const struct evidence *evidence,
                                       const struct setting *setting) {
  g_autofree char *detail = g_strdup_printf("%d%% busy", percent_busy(spell));
  return verdict_on_fault(
      evidence, setting,
      2 * spell->spinning_ns >= spell->length_ns - LOAD_WINDOW_NS ? CAUSE_SPINNING : CAUSE_LOOP_BUSY, detail);
}

bool load_spell_is_due(const struct load_spell *spell, int64_t judged_length_ns) {
  int64_t since_ns = spell->length_ns - judged_length_ns;
  bool newly_saturated = spell->saturated_ns >= SATURATED_NS && spell->saturated_ns - since_ns < SATURATED_NS;
  return newly_saturated || since_ns >= MIN(judged_length_ns / 4, LONGEST_UNJUDGED_NS);
}

bool load_spell_is_stale(const struct load_spell *spell) {
  return spell->length_ns >= BUSY_NS + LOAD_WINDOW_NS && !spell->saturated_ns && !spell->spinning_ns;
}

bool accept_spell_add(struct accept_spell *spell, const struct load_window *window, int32_t fewest_waiting,
                      int32_t most_waiting, int64_t threshold_ns) {
  int64_t tick_ns = window->length_ns / MAX(window->load.turns, 1);
  // Behind a stall they wait too, and the stall is the finding.
  if (fewest_waiting * tick_ns < LONG_WAIT_THRESHOLDS * threshold_ns || !load_window_is_busy(window))
    return false;
  spell->length_ns += window->length_ns;
  spell->most_waiting = MAX(spell->most_waiting, most_waiting);
  if (most_waiting * tick_ns <= spell->longest_wait_ns) return true;
  spell->longest_wait_ns = most_waiting * tick_ns;
  spell->tick_ns = tick_ns;
  return true;
}

bool accept_spell_judge(const struct accept_spell *spell, const struct evidence *evidence,
                        const struct setting *setting, struct verdict *verdict) {
  return spell->length_ns >= ACCEPT_BACKLOG_NS &&
         judge_as(CAUSE_ACCEPT_BACKLOG,
                  g_strdup_printf("up to %d connections waited to be accepted, the last for about %.1fs, as "
                                  "libuv accepts one in each tick of %.1fms",
                                  spell->most_waiting, (double)spell->longest_wait_ns / NS_PER_S,
                                  (double)spell->tick_ns / NS_PER_MS),
                  evidence, setting, verdict);
}
