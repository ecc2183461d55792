// The lanes of a threadpool: what each worker ran, and how much work waited.
#include "trace/each.h"
#include "viewer/screen/lanes/plot.h"
#include "viewer/screen/work.h"

static int colour_of(int worker) {
  return worker % 2 ? COLOUR_WORK : COLOUR_OTHER_WORK;
}

static bool is_full(const struct plot *plot, const struct worker_column *columns, int column) {
  return columns[column].kind && columns[column].busy_ns >= plot_column_ns(plot, column) / 16 * 15;
}

// Names each run of columns that one kind of work fills.
static void draw_runs(const struct plot *plot, int worker, const struct worker_column *columns) {
  for (int first = 0, end; first < plot->area.width; first = end) {
    end = first + 1;
    if (!is_full(plot, columns, first)) continue;
    while (end < plot->area.width && is_full(plot, columns, end) &&
           g_str_equal(columns[end].kind, columns[first].kind))
      end++;
    plot_block(plot, (struct columns){first, end}, colour_of(worker), columns[first].kind, NULL);
  }
}

// Draws each request as a block of its own, if most of them have room for a name.
static bool draw_requests(const struct plot *plot, int worker, int64_t busy_ns) {
  enum { NAMED_COLUMNS = 6 };
  const struct lanes *lanes = plot->lanes;
  size_t most = (size_t)(busy_ns / lanes->grid.width_ns / NAMED_COLUMNS);
  if (!most) return false;
  g_autoptr(GArray) list =
      trace_work(lanes->trace, lanes->pool->process, worker, grid_range(lanes->grid), most + 3);
  if (list->len == most + 3) return false;
  EACH (const struct work, work, list) {
    struct range run = work_step_range(lanes->trace, work, WORK_RUNNING);
    if (run.to_ns - run.from_ns >= lanes->grid.width_ns)
      plot_block(plot, plot_covered(lanes->grid, run), colour_of(worker), work->kind,
                 format_duration(run.to_ns - run.from_ns).text);
  }
  return true;
}

struct figure plot_worker(const struct plot *plot, int index) {
  const struct lanes *lanes = plot->lanes;
  g_autofree struct worker_column *columns = g_new0(struct worker_column, lanes->grid.count);
  trace_worker_columns(lanes->trace, lanes->pool->process, lanes->grid, index, 1, columns);
  plot_gaps(plot, true);
  int64_t busy_ns = 0, recorded_ns = 0;
  for (int i = 0; i < plot->area.width; i++) {
    int64_t column_ns = plot_column_ns(plot, i);
    busy_ns += columns[i].busy_ns;
    if (lanes->sight[i] == SIGHT_FULL || columns[i].busy_ns) recorded_ns += column_ns;
    if (column_ns) plot_bar(plot, i, (double)columns[i].busy_ns / (double)column_ns, colour_of(index));
  }
  if (!draw_requests(plot, index, busy_ns)) draw_runs(plot, index, columns);
  if (lanes->cursor == NO_CURSOR)
    return format_percent(recorded_ns ? (double)busy_ns / (double)recorded_ns : UNMEASURED);
  busy_ns = columns[lanes->cursor].busy_ns;
  return format_duration(busy_ns || lanes->sight[lanes->cursor] == SIGHT_FULL ? busy_ns : UNMEASURED);
}

struct figure plot_pool(const struct plot *plot, int index) {
  const struct lanes *lanes = plot->lanes;
  g_autofree int64_t *values = g_new(int64_t, lanes->grid.count);
  for (int i = 0; i < plot->area.width; i++) {
    const struct pool_column *column = &lanes->pool_columns[i];
    values[i] = index == DEPTH_WORK_QUEUED    ? column->queued
                : index == DEPTH_WORK_RUNNING ? column->running
                                              : column->finished;
    if (!plot_column_ns(plot, i)) values[i] = UNMEASURED;
  }
  plot_gaps(plot, true);
  int64_t scale = MAX(lanes->pool->workers, 1) * (index == DEPTH_WORK_RUNNING ? 1 : 2);
  return format_count(
      plot_values(plot, values, scale, index == DEPTH_WORK_RUNNING ? COLOUR_WORK : COLOUR_DEPTH, false));
}

void lanes_draw_way(const struct lanes *lanes, const struct work *work, struct canvas *canvas,
                    struct rect area) {
  struct plot plot = {lanes, canvas, lanes_plot(area)};
  struct pen pen = canvas_pen(canvas, area, 0);
  pen_text(&pen, COLOUR_WORK, " its way");
  for (enum work_step step = 0; step < WORK_STEPS; step++) {
    struct range range = work_step_range(lanes->trace, work, step);
    if (range.from_ns == UNMEASURED || step == WORK_RUNNING) continue;
    plot_band(&plot, plot_touched(lanes->grid, range), COLOUR_WARNING, step == WORK_QUEUED ? "┄" : "─",
              work_step_name(step));
  }
  struct range run = work_step_range(lanes->trace, work, WORK_RUNNING);
  if (run.from_ns != UNMEASURED)
    plot_block(&plot, plot_touched(lanes->grid, run), COLOUR_WORK, "running", NULL);
  if (work->called_back_ns == UNMEASURED) return;
  struct columns called =
      plot_touched(lanes->grid, (struct range){work->called_back_ns, work->called_back_ns});
  if (called.first >= called.end) return;
  pen.x = plot.area.x + called.first + (called.end == plot_touched(lanes->grid, run).end);
  pen_text(&pen, COLOUR_GOOD | STYLE_BOLD, "◆");
  if (pen_room(&pen) > canvas_text_width(" called back")) pen_text(&pen, COLOUR_GOOD, " called back");
}
