// Judges a loop that has no stall but little rest: saturated, spinning, or busy under one function. It goes
// by short windows, so that quiet minutes do not hide a bad spell.
#pragma once

#include "collector/diagnose/verdict.h"
#include "collector/fold/loop_fold.h"

#define LOAD_WINDOW_NS (500 * NS_PER_MS)

// What happened in one window.
struct load_window {
  int64_t length_ns;
  struct loop_load load;
  int64_t stalled_ns;  // in stalls that have an explanation of their own
  bool moved_data;     // it read or wrote something, or that is not known
  bool read_an_end;    // it moved none, though a descriptor was ready at each turn
};

// Windows in a row in which connections waited long to be accepted. Zero it to begin.
struct accept_spell {
  int64_t length_ns, longest_wait_ns, tick_ns;
  int32_t most_waiting;
};

// For a loop that accepts one connection a tick. False if they did not wait long, which ends the spell.
bool accept_spell_add(struct accept_spell *spell, const struct load_window *window, int32_t fewest_waiting,
                      int32_t most_waiting, int64_t threshold_ns);
// False if it is no fault, so far.
bool accept_spell_judge(const struct accept_spell *spell, const struct evidence *evidence,
                        const struct setting *setting, struct verdict *verdict);

// Windows in a row with little rest. Zero it to begin.
struct load_spell {
  int64_t length_ns, busy_ns, turns;
  int64_t spinning_ns, reading_an_end_ns;
  int64_t saturated_ns, longest_saturated_ns;  // in a row
};

bool load_window_is_busy(const struct load_window *window);
// Whether it turned so fast that `moved_data` is worth finding out.
bool load_window_races(const struct load_window *window);
void load_spell_add(struct load_spell *spell, const struct load_window *window);
// False if it is no fault, so far. A worker is there to compute, so only saturation counts in one.
bool load_spell_judge(const struct load_spell *spell, const struct evidence *evidence,
                      const struct setting *setting, bool is_worker, struct verdict *verdict);
// For a spell that was a fault, and whose culprit no longer stands out.
struct verdict load_spell_last_verdict(const struct load_spell *spell, const struct evidence *evidence,
                                       const struct setting *setting);
// Whether a fault that was last judged at this length is worth judging again, which costs more as it grows.
bool load_spell_is_due(const struct load_spell *spell, int64_t judged_length_ns);
// Whether a spell that is no fault should make way for a new one, whose evidence it would dilute.
bool load_spell_is_stale(const struct load_spell *spell);
