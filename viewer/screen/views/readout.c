#include "viewer/screen/views/readout.h"

#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/work.h"

struct readout {
  const struct viewer *viewer;
  const struct lanes *lanes;
  struct canvas *canvas;
  struct rect area, text;
};

static void draw_title(const struct readout *readout, int style, const char *what, int64_t time_ns,
                       int decimals) {
  const struct recording *recording = trace_recording(readout->viewer->trace);
  struct figure offset = format_offset(time_ns, decimals);
  g_autofree char *title =
      time_ns < 0 ? g_strdup_printf("%s since %s", what, format_clock(recording, time_ns, 3).text)
                  : g_strdup_printf("%s at %s (%s)", what, offset.text,
                                    format_clock(recording, time_ns, MIN(decimals, 3)).text);
  canvas_rule(readout->canvas, readout->area, 0, style | STYLE_BOLD, title);
}

static struct pen line(const struct readout *readout, int row) {
  return canvas_pen(readout->canvas, readout->text, row);
}

// The culprit and the application's frames that called it.
static void draw_callers(struct trace *trace, const struct episode *episode, bool with_purpose,
                         struct pen *pen) {
  const struct frame *culprit = trace_frame(trace, episode->culprit);
  g_autofree char *name = wording_culprit(culprit, episode->package, true);
  g_autofree char *purpose = wording_purpose(trace, episode);
  pen_text(pen, COLOUR_STALL | STYLE_BOLD, name);
  if (purpose && with_purpose) pen_format(pen, COLOUR_PLAIN, "%s%s", name ? ", " : "", purpose);
  g_autoptr(GArray) stack = trace_stack(trace, episode->stack);
  bool passed = false;
  EACH (const struct frame, frame, stack) {
    if (passed && frame->application) {
      g_autofree char *caller = wording_frame(frame, true);
      pen_text(pen, COLOUR_FAINT, " ← ");
      pen_text(pen, COLOUR_PLAIN, caller);
    }
    passed |= frames_share_function(frame, culprit);
  }
}

static void draw_episode(const struct readout *readout, const struct episode *episode) {
  const struct viewer *viewer = readout->viewer;
  const struct loop_status *other =
      episode->loop == viewer->loop ? NULL : trace_loop(viewer->trace, episode->loop);
  g_autofree char *loop = other ? wording_place(viewer->trace, episode) : NULL;
  g_autofree char *what = g_strconcat(episode->ongoing ? "ongoing "
                                      : viewer->paused ? ""
                                                       : "latest ",
                                      wording_kind(episode->kind), loop ? " in " : "", loop, NULL);
  draw_title(readout, episode_colour(episode->kind), what, episode->start_ns, 3);
  struct pen pen = line(readout, 0);
  pen_episode(&pen, viewer->trace, episode);
  // A short readout has no row for the circumstances, so the request goes beside the culprit.
  bool short_of_rows = readout->text.height < 4;
  struct rect rest = {readout->area.x, readout->text.y + 1, readout->area.width, readout->text.height - 1};
  if (episode->culprit || episode->package || (short_of_rows && (episode->request || episode->trigger))) {
    pen = line(readout, 1);
    draw_callers(viewer->trace, episode, short_of_rows, &pen);
    rest.y++, rest.height--;
  }
  g_autofree char *circumstances = describe_circumstances(viewer->trace, episode);
  g_autofree char *parts = describe_parts(viewer->trace, episode);
  g_autoptr(GString) text = g_string_new(short_of_rows ? NULL : circumstances);
  if (!short_of_rows) append_sentence(text, parts);
  draw_paragraph(readout->canvas, &rest, 1, COLOUR_PLAIN, text->str);
  draw_paragraph(readout->canvas, &rest, rest.height, COLOUR_PLAIN, episode->advice);
}

static void draw_work(const struct readout *readout, const struct work *work) {
  static const char *const verbs[WORK_STEPS] = {"waited", "ran", "awaited its callback"};
  const struct viewer *viewer = readout->viewer;
  int decimals = MAX(lanes_decimals(viewer->window.grid.width_ns), 3);
  draw_title(readout, COLOUR_WORK, "work", MAX(work_way(viewer->trace, work).from_ns, 0), decimals);
  struct pen pen = line(readout, 0);
  pen_text(&pen, COLOUR_WORK | STYLE_BOLD, work->kind);
  for (enum work_step step = 0; step < WORK_STEPS; step++) {
    int64_t length_ns = work_step_ns(viewer->trace, work, step);
    if (length_ns == UNMEASURED) continue;
    pen_format(&pen, COLOUR_FAINT, "  %s ", verbs[step]);
    pen_text(&pen, STYLE_BOLD, format_duration(length_ns).text);
  }
  pen_text(&pen, COLOUR_WARNING, work->cancelled ? "  cancelled" : work->closed ? "" : " so far");
  pen.x += 2;
  pen_text(&pen, COLOUR_PLAIN, work->detail);
  lanes_draw_way(readout->lanes, work, readout->canvas,
                 (struct rect){readout->area.x, readout->text.y + 1, readout->area.width, 1});
  static const char *const events[] = {"queued", "started", "finished", "called back"};
  const int64_t times[] = {work->queued_ns, work->started_ns, work->finished_ns, work->called_back_ns};
  pen = line(readout, 2);
  for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
    if (times[i] != UNMEASURED)
      pen_format(&pen, COLOUR_FAINT, "%s %s  ", events[i], viewer_time(viewer, times[i], decimals).text);
}

static void draw_time(struct pen *pen, enum phase phase, int64_t length_ns) {
  if (length_ns <= 0) return;
  pen_format(pen, COLOUR_PHASE(phase), "%s ", phase == PHASE_UNKNOWN ? "unphased" : phase_name(phase));
  pen_format(pen, COLOUR_PLAIN, "%s  ", format_duration(length_ns).text);
}

static void draw_tick(const struct readout *readout, const struct tick *tick) {
  draw_title(readout, COLOUR_PLAIN, "tick", tick->start_ns,
             MAX(lanes_decimals(readout->lanes->grid.width_ns), 3));
  struct pen pen = line(readout, 0);
  pen_format(&pen, STYLE_BOLD, "%s long", format_duration(tick_end_ns(tick) - tick->start_ns).text);
  pen_text(&pen, COLOUR_PLAIN, ":  ");
  for (int segment = 0, row = 0; segment < SEGMENT_COUNT; segment++) {
    if (pen_room(&pen) < (int)sizeof "unphased 1.00ms") pen = line(readout, ++row);
    draw_time(&pen, segment_phase((enum segment)segment), tick->segment_ns[segment]);
  }
}

static void draw_column(const struct readout *readout) {
  const struct lanes *lanes = readout->lanes;
  const struct loop_column *column = &lanes->columns[lanes->cursor];
  draw_title(readout, COLOUR_PLAIN, format_duration(lanes->grid.width_ns).text,
             cursor_range(readout->viewer).from_ns, lanes_decimals(lanes->grid.width_ns));
  struct pen pen = line(readout, 0);
  if (column->unobserved_ns < lanes->grid.width_ns) {
    pen_format(&pen, STYLE_BOLD, "%s tick%s", format_count(column->ticks).text,
               column->ticks == 1 ? "" : "s");
    pen_format(&pen, COLOUR_PLAIN, ", longest lag %s. ", format_duration(column->max_lag_ns).text);
  }
  if (column->unobserved_ns > 0)
    pen_format(&pen, COLOUR_PLAIN, "Not observed for %s. ", format_duration(column->unobserved_ns).text);
  static const char *const caveats[] = {[SIGHT_SAMPLED] = "Phases and work were sampled.",
                                        [SIGHT_WATCHED] = "Estimated: the loop was only watched.",
                                        [SIGHT_LOST] = "Events were lost here."};
  pen_text(&pen, COLOUR_WARNING, caveats[lanes->sight[lanes->cursor]]);
  pen = line(readout, 1);
  for (enum phase phase = PHASE_UNKNOWN + 1; phase < PHASE_STATES; phase++)
    draw_time(&pen, phase, column->state_ns[phase]);
}

static void draw_calm(const struct readout *readout) {
  const struct loop_status *status = readout->lanes->loop;
  canvas_rule(readout->canvas, readout->area, 0, COLOUR_GOOD | STYLE_BOLD, "no stall");
  struct pen pen = line(readout, 0);
  pen_format(&pen, COLOUR_PLAIN, "No loop has been seen busy for %s or more at a stretch.",
             format_duration(trace_recording(readout->viewer->trace)->threshold_ns).text);
  pen = line(readout, 1);
  if (status->loop.handles) pen_format(&pen, COLOUR_FAINT, "Kept alive by %s.", status->loop.handles);
}

void readout_draw(const struct viewer *viewer, const struct lanes *lanes, struct lane lane,
                  struct canvas *canvas, struct rect area) {
  struct readout readout = {
      viewer, lanes, canvas, area, {area.x + 1, area.y + 1, area.width - 2, area.height - 1}};
  struct work work;
  struct episode episode;
  struct tick tick;
  if (viewer->paused && cursor_work(viewer, lane, &work))
    draw_work(&readout, &work);
  else if (cursor_episode(viewer, &episode) &&
           (episode.kind == EPISODE_STALL || lane.kind == LANE_STALLS || !viewer->paused))
    draw_episode(&readout, &episode);
  else if (!viewer->paused || lanes->cursor == NO_CURSOR)
    draw_calm(&readout);
  else if (lanes->columns[lanes->cursor].ticks <= 1 && lanes->sight[lanes->cursor] != SIGHT_WATCHED &&
           cursor_tick(viewer, &tick))
    draw_tick(&readout, &tick);
  else
    draw_column(&readout);
}
