// The lanes that come from ticks: bars while ticks are dense, and labelled blocks once they can be told
// apart.
#include "trace/each.h"
#include "viewer/screen/lanes/plot.h"
#include "viewer/wording.h"

enum { LEAST_DEPTH_SCALE = 8 };

// Stands for every phase at once.
#define ANY_PHASE PHASE_STATES

static bool is_busy(enum phase phase) {
  return phase <= PHASE_UNKNOWN;
}

// Startup shares the lane of the time outside the loop.
static bool belongs(enum phase phase, enum phase lane) {
  if (lane == ANY_PHASE) return is_busy(phase);
  return phase == lane || (lane == PHASE_OUTSIDE && phase == PHASE_STARTUP);
}

static int64_t time_in(const struct loop_column *column, enum phase lane) {
  int64_t total_ns = 0;
  for (enum phase phase = 0; phase < PHASE_STATES; phase++)
    if (belongs(phase, lane)) total_ns += column->state_ns[phase];
  return total_ns;
}

static enum phase busiest(const struct loop_column *column) {
  enum phase most = PHASE_UNKNOWN;
  for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
    if (column->state_ns[phase] > column->state_ns[most]) most = phase;
  return most;
}

static bool observed(const struct lanes *lanes, int column) {
  return lanes->columns[column].unobserved_ns < lanes->grid.width_ns;
}

static void draw_segment(const struct plot *plot, enum phase lane, enum phase phase, struct range range) {
  int64_t length_ns = range.to_ns - range.from_ns;
  if (length_ns < plot->lanes->grid.width_ns) return;
  struct columns columns = plot_covered(plot->lanes->grid, range);
  // The ticks of a watched loop are made to fit its counters, so their edges were not seen.
  if (columns.first >= columns.end || plot->lanes->sight[columns.first] == SIGHT_WATCHED) return;
  bool stalled = is_busy(phase) && plot->lanes->stalled[(columns.first + columns.end) / 2];
  if (lane == ANY_PHASE && phase == PHASE_WAIT) {
    g_autofree char *label = g_strconcat("wait ", format_duration(length_ns).text, NULL);
    struct plot floor = {
        plot->lanes, plot->canvas, {plot->area.x, plot->area.y + plot->area.height - 1, plot->area.width, 1}};
    // Beside a sliver of work the bar says more.
    columns = (struct columns){columns.first + 1, columns.end - 1};
    plot_band(&floor, columns, COLOUR_FAINT, "─", label);
  } else if (belongs(phase, lane)) {
    const char *name =
        lane == ANY_PHASE || lane == PHASE_OUTSIDE ? wording_phase(plot->lanes->loop->process, phase) : NULL;
    plot_block(plot, columns, stalled && lane != ANY_PHASE ? COLOUR_STALL : COLOUR_PHASE(phase), name,
               format_duration(length_ns).text);
  }
}

static void draw_segments(const struct plot *plot, enum phase lane) {
  EACH (const struct tick, tick, plot->lanes->ticks) {
    int64_t at_ns = tick->start_ns;
    for (enum segment segment = 0; segment < SEGMENT_COUNT; at_ns += tick->segment_ns[segment++])
      draw_segment(plot, lane, segment_phase(segment),
                   (struct range){at_ns, at_ns + tick->segment_ns[segment]});
  }
}

// The lane's time at the cursor, or else its share of all that is in view.
static struct figure time_figure(const struct lanes *lanes, enum phase lane) {
  if (lanes->cursor != NO_CURSOR) {
    const struct loop_column *column = &lanes->columns[lanes->cursor];
    int64_t time_ns = time_in(column, lane);
    bool unphased = lane < PHASE_COUNT && !time_ns && column->state_ns[PHASE_UNKNOWN];
    return format_duration(observed(lanes, lanes->cursor) && !unphased ? time_ns : UNMEASURED);
  }
  int64_t time_ns = 0, observed_ns = 0;
  for (size_t i = 0; i < lanes->grid.count; i++) {
    time_ns += time_in(&lanes->columns[i], lane);
    observed_ns += lanes->grid.width_ns - lanes->columns[i].unobserved_ns;
  }
  return format_percent(observed_ns > 0 ? (double)time_ns / (double)observed_ns : UNMEASURED);
}

struct figure plot_phase(const struct plot *plot, int index) {
  const struct lanes *lanes = plot->lanes;
  enum phase lane = (enum phase)index;
  plot_gaps(plot, lane < PHASE_COUNT);
  for (int i = 0; i < plot->area.width; i++) {
    int64_t column_ns = plot_column_ns(plot, i);
    enum phase most = busiest(&lanes->columns[i]);
    int style =
        lanes->stalled[i] && lane == most ? COLOUR_STALL : COLOUR_PHASE(lane == ANY_PHASE ? most : lane);
    if (column_ns) plot_bar(plot, i, (double)time_in(&lanes->columns[i], lane) / (double)column_ns, style);
  }
  draw_segments(plot, lane);
  return time_figure(lanes, lane);
}

struct figure plot_busy(const struct plot *plot, G_GNUC_UNUSED int index) {
  return plot_phase(plot, ANY_PHASE);
}

struct figure plot_lag(const struct plot *plot, G_GNUC_UNUSED int index) {
  const struct lanes *lanes = plot->lanes;
  g_autofree int64_t *values = g_new(int64_t, lanes->grid.count);
  for (int i = 0; i < plot->area.width; i++)
    values[i] = observed(lanes, i) ? lanes->columns[i].max_lag_ns : UNMEASURED;
  plot_gaps(plot, false);
  // A healthy loop's lag should look small.
  int64_t scale_ns =
      MIN(trace_recording(lanes->trace)->threshold_ns, lanes->grid.width_ns * plot->area.width);
  return format_duration(plot_values(plot, values, MAX(scale_ns, 1), COLOUR_WARNING, true));
}

struct figure plot_ticks(const struct plot *plot, G_GNUC_UNUSED int index) {
  const struct lanes *lanes = plot->lanes;
  g_autofree int64_t *values = g_new(int64_t, lanes->grid.count);
  for (int i = 0; i < plot->area.width; i++)
    values[i] = observed(lanes, i) ? lanes->columns[i].ticks : UNMEASURED;
  plot_gaps(plot, false);
  return format_count(plot_values(plot, values, 1, COLOUR_DEPTH, false));
}

struct figure plot_depth(const struct plot *plot, int index) {
  g_autofree int64_t *values = g_new(int64_t, plot->lanes->grid.count);
  for (int i = 0; i < plot->area.width; i++) values[i] = plot->lanes->columns[i].max_depth[index];
  plot_gaps(plot, true);
  return format_count(plot_values(plot, values, LEAST_DEPTH_SCALE, COLOUR_DEPTH, false));
}
