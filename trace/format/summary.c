#include "trace/format/summary.h"

#include <string.h>

#define FINEST_NS (100 * NS_PER_US)

// Coarse parts are cheap, and give a program that cannot unpack ticks something to plot.
enum { DENSE_TICKS = 400, COARSE_SCALE = 5, COARSE_DENSE_TICKS = 10 };

int64_t summary_scale_ns(int scale) {
  static const int64_t scales_ns[SUMMARY_SCALES + 1] = {FINEST_NS,       NS_PER_MS,       10 * NS_PER_MS,
                                                        100 * NS_PER_MS, NS_PER_S,        10 * NS_PER_S,
                                                        100 * NS_PER_S,  1000 * NS_PER_S, 10000 * NS_PER_S};
  return scales_ns[scale];
}

void depths_raise(int32_t *restrict most, const int32_t *restrict depths) {
  for (int depth = 0; depth < DEPTH_COUNT; depth++) most[depth] = MAX(most[depth], depths[depth]);
}

void summary_to_values(const struct summary *summary, struct value *values) {
  *values++ = sql_integer(summary->ticks);
  for (int state = 0; state < PHASE_STATES; state++) *values++ = sql_integer(summary->state_ns[state]);
  for (int depth = 0; depth < DEPTH_COUNT; depth++) *values++ = sql_measure(summary->depth[depth]);
  *values = sql_integer(summary->max_lag_ns);
}

void summary_from_query(const struct query *query, int column, struct summary *summary) {
  summary->ticks = query_time(query, column++);
  for (int state = 0; state < PHASE_STATES; state++) summary->state_ns[state] = query_time(query, column++);
  for (int depth = 0; depth < DEPTH_COUNT; depth++) summary->depth[depth] = query_small(query, column++);
  summary->max_lag_ns = query_time(query, column);
}

static void raise_lag(struct summary *summary, int64_t lag_ns, int64_t end_ns) {
  if (lag_ns <= summary->max_lag_ns) return;
  summary->max_lag_ns = lag_ns;
  summary->max_lag_end_ns = end_ns;
}

static struct summary *part_at(struct summariser *summariser, int scale, int64_t time_ns) {
  struct summary_level *level = &summariser->levels[scale];
  int64_t index = (time_ns - level->start_ns) / summary_scale_ns(scale);
  struct summary *part = &level->parts[index];
  if (!(level->used & 1U << index)) {
    level->used |= 1U << index;
    *part = (struct summary){0};
    memset(part->depth, UNMEASURED, sizeof part->depth);
  }
  return part;
}

// Adds a level's parts to the one above, and stores them if they are dense.
static void close_level(struct summariser *summariser, int scale) {
  struct summary_level *level = &summariser->levels[scale];
  if (!level->used) return;
  struct summary top = {0};
  struct summary *whole = scale + 1 < SUMMARY_SCALES ? part_at(summariser, scale + 1, level->start_ns) : &top;
  for (unsigned rest = level->used; rest; rest &= rest - 1) {
    const struct summary *part = &level->parts[__builtin_ctz(rest)];
    whole->ticks += part->ticks;
    for (int state = 0; state < PHASE_STATES; state++) whole->state_ns[state] += part->state_ns[state];
    depths_raise(whole->depth, part->depth);
    raise_lag(whole, part->max_lag_ns, part->max_lag_end_ns);
  }
  bool dense = whole->ticks > (scale < COARSE_SCALE ? DENSE_TICKS : COARSE_DENSE_TICKS);
  for (unsigned rest = dense ? level->used : 0; rest; rest &= rest - 1) {
    int index = __builtin_ctz(rest);
    int64_t scale_ns = summary_scale_ns(scale);
    summariser->store(summariser->context, scale_ns, level->start_ns + index * scale_ns,
                      &level->parts[index]);
  }
  level->used = 0;
}

static struct summary *enter_part(struct summariser *summariser, int scale, const struct tick *tick) {
  int64_t time_ns = summariser->time_ns;
  for (int i = 0; i < SUMMARY_SCALES; i++) {
    int64_t whole_ns = summary_scale_ns(i + 1);
    if (time_ns - summariser->levels[i].start_ns < whole_ns) break;
    close_level(summariser, i);
    summariser->levels[i].start_ns = time_ns - time_ns % whole_ns;
  }
  struct summary *part = part_at(summariser, scale, time_ns);
  depths_raise(part->depth, tick->depth);
  return part;
}

static void enter_finest_part(struct summariser *summariser, const struct tick *tick) {
  summariser->part = enter_part(summariser, 0, tick);
  summariser->part_end_ns = summariser->time_ns - summariser->time_ns % FINEST_NS + FINEST_NS;
}

// Passes a long segment in the largest parts that fit, so an hour's wait takes some dozens of steps. Returns
// what is left for the part that it ends in.
static int64_t pass_parts(struct summariser *summariser, const struct tick *tick, enum phase state,
                          int64_t ns) {
  summariser->part->state_ns[state] += summariser->part_end_ns - summariser->time_ns;
  ns -= summariser->part_end_ns - summariser->time_ns;
  summariser->time_ns = summariser->part_end_ns;
  while (ns > FINEST_NS) {
    int scale = 0;
    while (scale + 1 < SUMMARY_SCALES && summary_scale_ns(scale + 1) < ns &&
           summariser->time_ns % summary_scale_ns(scale + 1) == 0)
      scale++;
    enter_part(summariser, scale, tick)->state_ns[state] += summary_scale_ns(scale);
    summariser->time_ns += summary_scale_ns(scale);
    ns -= summary_scale_ns(scale);
  }
  enter_finest_part(summariser, tick);
  return ns;
}

void summariser_add(struct summariser *summariser, const struct tick *tick) {
  summariser->time_ns = MAX(summariser->time_ns, tick->start_ns);
  if (summariser->time_ns >= summariser->part_end_ns)
    enter_finest_part(summariser, tick);
  else
    depths_raise(summariser->part->depth, tick->depth);
  summariser->part->ticks += tick->iterations;
  for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
    if (segment == SEGMENT_WAIT) raise_lag(summariser->part, tick->lag_ns, summariser->time_ns);
    int64_t ns = tick->segment_ns[segment];
    if (ns <= 0) continue;
    enum phase state = segment_phase(segment);
    if (summariser->time_ns + ns > summariser->part_end_ns) ns = pass_parts(summariser, tick, state, ns);
    summariser->part->state_ns[state] += ns;
    summariser->time_ns += ns;
  }
}

void summariser_finish(struct summariser *summariser) {
  for (int scale = 0; scale < SUMMARY_SCALES; scale++) close_level(summariser, scale);
}
