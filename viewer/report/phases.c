// A loop's time by phase, where some of it was not traced: within a tenth, or else blank.
#include <math.h>

#include "viewer/report/overview.h"

static const double tolerance = 0.1;

struct phase_samples {
  double weight_ns[PHASE_COUNT + 1];  // the last is PHASE_UNKNOWN's
  double total_ns, squares;
  double
      count;  // of equal samples that would tell as much: a few heavy ones are worth less than their number
};

static bool add_sample(void *context, G_GNUC_UNUSED int64_t loop, const struct profile_sample *sample) {
  struct phase_samples *samples = context;
  double weight_ns = (double)sample->weight_ns;
  if (sample->phase > PHASE_UNKNOWN || weight_ns <= 0) return true;
  samples->weight_ns[sample->phase] += weight_ns;
  samples->total_ns += weight_ns;
  samples->squares += weight_ns * weight_ns;
  samples->count = samples->total_ns * samples->total_ns / samples->squares;
  return true;
}

// Samples are taken whether or not the probes are in, while what was traced of a loop that is over its budget
// is mostly the probes' own cost.
static int64_t estimate_from_samples(const struct overview *overview, const struct loop_overview *loop,
                                     const struct phase_samples *samples, enum phase phase) {
  double busy_ns = (double)loop->totals.busy_ns,
         known_ns = samples->total_ns - samples->weight_ns[PHASE_UNKNOWN];
  if (known_ns <= 0 || samples->total_ns < 0.8 * busy_ns) return UNMEASURED;
  double share = samples->weight_ns[phase] / known_ns, estimate_ns = share * busy_ns;
  // Two standard errors, by Agresti and Coull's interval. Samples fall by chance only outside stalls: a stall
  // is sampled from end to end, and is off by a sample at most.
  double padded = (share * samples->count + 2) / (samples->count + 4);
  double by_chance = fmax(1 - (double)loop->stalled_ns / busy_ns, 0);
  double variance = samples->count * padded * (1 - padded) * by_chance + (double)loop->stalls / 6;
  double error_ns = 2 * sqrt(variance) / samples->count * busy_ns;
  error_ns += busy_ns * (1 - known_ns / samples->total_ns) * fmax(share, 1 - share);
  // The samples that fell in a probe count as the phase's.
  error_ns += fmin((double)loop->totals.state_ns[phase],
                   (double)MAX(overview->recording->target_cost_ns, 0) / PHASE_COUNT);
  return error_ns <= tolerance * estimate_ns ? llround(estimate_ns) : UNMEASURED;
}

// Untraced time goes first to the episodes whose stacks show their phase. The rest, which is returned, is
// shared out as the traced time was.
static int64_t share_out(struct loop_overview *loop, int64_t traced_ns) {
  const int64_t *state_ns = loop->totals.state_ns;
  int64_t rest_ns = state_ns[PHASE_UNKNOWN];
  for (int phase = 0; phase < PHASE_COUNT; phase++) {
    int64_t inferred_ns = MIN(loop->inferred_ns[phase], rest_ns);
    loop->phase_ns[phase] = state_ns[phase] + inferred_ns;
    rest_ns -= inferred_ns;
  }
  for (int phase = 0; traced_ns > 0 && phase < PHASE_COUNT; phase++)
    loop->phase_ns[phase] += (int64_t)((__int128)rest_ns * state_ns[phase] / traced_ns);
  return rest_ns;
}

void overview_estimate_phases(const struct overview *overview, struct loop_overview *loop) {
  int64_t untraced_ns = loop->totals.state_ns[PHASE_UNKNOWN], traced_ns = loop->totals.busy_ns - untraced_ns;
  int64_t rest_ns = share_out(loop, traced_ns);
  bool over_budget = trace_format(overview->trace) > 1 &&
                     overview_has_stretch(overview, loop->status->loop.process, STRETCH_SAMPLED);
  bool known =
      traced_ns > 0 || (untraced_ns == 0 ? loop->totals.utilization >= 0 : loop->watched || over_budget);
  loop->phases_estimated = known && untraced_ns > 0;
  for (int phase = 0; !known && phase < PHASE_COUNT; phase++) loop->phase_ns[phase] = UNMEASURED;
  // Format 1 has no profile, and keeps the figures that it always gave.
  if (!loop->phases_estimated || trace_format(overview->trace) == 1 || rest_ns <= traced_ns / 50) return;
  struct phase_samples samples = {0};
  trace_visit_profile(overview->trace, (struct profile_filter){.loop = loop->status->loop.id},
                      overview->range, add_sample, &samples);
  for (int phase = 0; phase < PHASE_COUNT; phase++)
    if ((double)rest_ns > tolerance * (double)loop->phase_ns[phase])
      loop->phase_ns[phase] = estimate_from_samples(overview, loop, &samples, phase);
}
