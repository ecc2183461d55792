#include "viewer/screen/views/cursor.h"

#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/work.h"

enum { MOST_CANDIDATES = 256 };

struct range cursor_range(const struct viewer *viewer) {
  struct grid grid = viewer->window.grid;
  return grid_column_range(grid, grid_column(grid, viewer->window.cursor_ns));
}

// The one that the cursor was put on comes first, and then stalls, faults and the rest.
static int rank_of(const struct viewer *viewer, const struct episode *episode) {
  if (episode->loop ? episode->loop != viewer->loop : episode->process != viewer_process(viewer)) return 0;
  if (MAX(episode->start_ns, 0) == viewer->window.cursor_ns) return 4;
  return episode->kind == EPISODE_STALL ? 3 : episode->kind == EPISODE_FAULT ? 2 : 1;
}

static bool latest_episode(const struct viewer *viewer, struct episode *episode) {
  int64_t end_ns = viewer->window.extent.to_ns;
  g_autoptr(GArray) current =
      trace_episodes(viewer->trace, 0, (struct range){MAX(end_ns - NS_PER_S, 0), INT64_MAX}, MOST_CANDIDATES);
  const struct episode *ongoing = NULL;
  EACH (const struct episode, candidate, current) {
    if (!candidate->ongoing || candidate->kind == EPISODE_PARKED) continue;
    if (!ongoing || rank_of(viewer, candidate) >= rank_of(viewer, ongoing)) ongoing = candidate;
  }
  if (ongoing) *episode = *ongoing;
  return ongoing || trace_next_episode(viewer->trace, 0, INT64_MAX, true, episode);
}

bool cursor_episode(const struct viewer *viewer, struct episode *episode) {
  if (!viewer->paused) return latest_episode(viewer, episode);
  int64_t cursor_ns = viewer->window.cursor_ns;
  g_autoptr(GArray) episodes =
      trace_episodes(viewer->trace, viewer->loop, cursor_range(viewer), MOST_CANDIDATES);
  g_autoptr(GArray) of_pools =
      trace_episodes(viewer->trace, 0, (struct range){cursor_ns, cursor_ns + 1}, MOST_CANDIDATES);
  g_array_append_vals(episodes, of_pools->data, of_pools->len);
  int best = 0;
  EACH (const struct episode, candidate, episodes) {
    int rank = rank_of(viewer, candidate);
    if (!rank || rank < best || (rank == best && candidate->duration_ns <= episode->duration_ns)) continue;
    best = rank;
    *episode = *candidate;
  }
  return best > 0;
}

static bool find_work(const struct viewer *viewer, struct lane lane, struct range range, struct work *work) {
  enum work_step step =
      lane.kind == LANE_WORKER ? WORK_RUNNING : (enum work_step)(lane.index - DEPTH_WORK_QUEUED);
  g_autoptr(GArray) list = trace_work(viewer->trace, viewer_process(viewer),
                                      lane.kind == LANE_WORKER ? lane.index : 0, range, MOST_CANDIDATES);
  int64_t longest_ns = UNMEASURED;
  EACH (const struct work, candidate, list) {
    struct range on_step = work_step_range(viewer->trace, candidate, step);
    int64_t length_ns = on_step.to_ns - on_step.from_ns;
    if (on_step.from_ns >= range.to_ns || on_step.to_ns <= range.from_ns || length_ns <= longest_ns) continue;
    longest_ns = length_ns;
    *work = *candidate;
  }
  return longest_ns != UNMEASURED;
}

bool cursor_work(const struct viewer *viewer, struct lane lane, struct work *work) {
  if (lane.kind != LANE_WORKER && lane.kind != LANE_POOL) return false;
  int64_t cursor_ns = viewer->window.cursor_ns;
  return find_work(viewer, lane, (struct range){cursor_ns, cursor_ns + 1}, work) ||
         find_work(viewer, lane, cursor_range(viewer), work);
}

bool cursor_tick(const struct viewer *viewer, struct tick *tick) {
  int64_t cursor_ns = viewer->window.cursor_ns;
  g_autoptr(GArray) ticks =
      trace_ticks(viewer->trace, viewer->loop, (struct range){cursor_ns, cursor_range(viewer).to_ns}, 1);
  if (ticks->len) *tick = g_array_index(ticks, struct tick, 0);
  return ticks->len > 0;
}

// A tick is mostly its wait; what there is to see begins when that ends.
static int64_t wake_ns(const struct tick *tick) {
  int64_t time_ns = tick->start_ns;
  for (int segment = 0; tick->segment_ns[SEGMENT_WAIT] && segment <= SEGMENT_WAIT; segment++)
    time_ns += tick->segment_ns[segment];
  return MIN(time_ns, MAX(tick_end_ns(tick) - 1, tick->start_ns));
}

// The first or last item of a lane that begins in the range, or UNMEASURED.
static int64_t item_in(const struct viewer *viewer, struct lane lane, struct range range, bool last) {
  bool work = lane.kind == LANE_WORKER;
  g_autoptr(GArray) items =
      work ? trace_work(viewer->trace, viewer_process(viewer), lane.index, range, MOST_CANDIDATES)
           : trace_ticks(viewer->trace, viewer->loop, range, MOST_CANDIDATES);
  int64_t found_ns = UNMEASURED;
  for (guint i = 0; i < items->len; i++) {
    int64_t time_ns = work ? g_array_index(items, struct work, i).started_ns
                           : wake_ns(&g_array_index(items, struct tick, i));
    if (time_ns >= range.from_ns && time_ns < range.to_ns && (last || found_ns == UNMEASURED))
      found_ns = time_ns;
  }
  // A list that was cut short does not hold the last, which is then in the rest of the range.
  if (!last || items->len < MOST_CANDIDATES || found_ns <= range.from_ns) return found_ns;
  int64_t middle_ns = found_ns + (range.to_ns - found_ns) / 2;
  int64_t later_ns = item_in(viewer, lane, (struct range){middle_ns, range.to_ns}, true);
  return later_ns != UNMEASURED ? later_ns
                                : item_in(viewer, lane, (struct range){found_ns, middle_ns + 1}, true);
}

void cursor_step(struct viewer *viewer, struct lane lane, bool backward) {
  int64_t cursor_ns = viewer->window.cursor_ns, found_ns = UNMEASURED;
  struct range extent = viewer->window.extent;
  if (!backward) found_ns = item_in(viewer, lane, (struct range){cursor_ns + 1, extent.to_ns}, false);
  for (int64_t from_ns = cursor_ns, span_ns = NS_PER_US;
       backward && found_ns == UNMEASURED && from_ns > extent.from_ns; span_ns *= 4) {
    from_ns = MAX(cursor_ns - span_ns, extent.from_ns);
    found_ns = item_in(viewer, lane, (struct range){from_ns, cursor_ns}, true);
  }
  if (found_ns != UNMEASURED)
    viewer_go(viewer, found_ns);
  else
    viewer_say(viewer, "No %s %s.", backward ? "earlier" : "later",
               lane.kind == LANE_WORKER ? "work on this worker" : "tick");
}

void cursor_zoom(struct viewer *viewer, struct lane lane) {
  struct work work;
  struct episode episode;
  struct tick tick;
  struct range range;
  if (cursor_work(viewer, lane, &work)) {
    range = work_way(viewer->trace, &work);
  } else if (lane.kind <= LANE_LAG && cursor_episode(viewer, &episode)) {
    viewer_go_to_episode(viewer, &episode);
    range = episode_range(&episode);
  } else if (cursor_tick(viewer, &tick)) {
    range = (struct range){wake_ns(&tick), tick_end_ns(&tick)};
    viewer->window.cursor_ns = range.from_ns;
  } else {
    viewer_say(viewer, "Nothing was recorded at the cursor.");
    return;
  }
  int64_t margin_ns = (range.to_ns - range.from_ns) / 16;
  viewer->paused = true;
  window_show(&viewer->window, (struct range){range.from_ns - margin_ns, range.to_ns + margin_ns});
}
