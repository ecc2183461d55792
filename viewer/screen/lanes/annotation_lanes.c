// The lanes of the spans and counters that the program marked itself.
#include "viewer/screen/lanes/plot.h"

static const struct annotation *annotation_at(const struct lanes *lanes, const GArray *list, guint position,
                                              int index, bool counter) {
  const struct annotation *annotation = &g_array_index(list, struct annotation, position);
  return annotation->counter == counter && g_strcmp0(annotation->name, lanes->names->pdata[index]) == 0
             ? annotation
             : NULL;
}

// Says where the annotations that were read end, and returns that column.
static int mark_unread(const struct plot *plot) {
  const struct lanes *lanes = plot->lanes;
  if (!lanes->annotations_cut) return plot->area.width;
  int first = grid_column(
      lanes->grid, g_array_index(lanes->annotations, struct annotation, lanes->annotations->len - 1).time_ns);
  first = MAX(first, 0);
  plot_band(plot, (struct columns){first, plot->area.width}, COLOUR_FAINT, "·", "too many: zoom in");
  return first;
}

static struct range span_range(const struct annotation *span) {
  return (struct range){span->time_ns, span->time_ns + CLAMP(span->value, 0, INT64_MAX - span->time_ns)};
}

struct figure plot_span(const struct plot *plot, int index) {
  const struct lanes *lanes = plot->lanes;
  g_autofree int64_t *longest_ns = g_new0(int64_t, lanes->grid.count);
  g_autofree double *shares = g_new0(double, lanes->grid.count);
  int64_t peak_ns = UNMEASURED;
  for (guint position = 0; position < lanes->annotations->len; position++) {
    const struct annotation *span = annotation_at(lanes, lanes->annotations, position, index, false);
    if (!span) continue;
    struct range range = span_range(span);
    struct columns columns = plot_touched(lanes->grid, range);
    for (int i = columns.first; i < columns.end; i++) {
      struct range column = grid_column_range(lanes->grid, i);
      shares[i] += (double)(MIN(range.to_ns, column.to_ns) - MAX(range.from_ns, column.from_ns)) /
                   (double)lanes->grid.width_ns;
      longest_ns[i] = MAX(longest_ns[i], span->value);
      plot_bar(plot, i, shares[i], COLOUR_GOOD);
    }
    peak_ns = MAX(peak_ns, span->value);
    if (span->value >= 2 * lanes->grid.width_ns)
      plot_block(plot, plot_covered(lanes->grid, range), COLOUR_GOOD, NULL,
                 format_duration(span->value).text);
  }
  int end = mark_unread(plot);
  if (lanes->cursor != NO_CURSOR)
    peak_ns = lanes->cursor < end && longest_ns[lanes->cursor] ? longest_ns[lanes->cursor] : UNMEASURED;
  return format_duration(peak_ns);
}

// Finds the value that a counter had when the grid begins, unless too much else was marked since.
static bool value_before(const struct lanes *lanes, int index, struct annotation *found) {
  enum { MOST_LOOKED_AT = 256 };
  struct range before = {lanes->grid.from_ns, lanes->grid.from_ns};
  for (int64_t span_ns = lanes->grid.width_ns; before.from_ns > 0 && !found->name;
       span_ns = MIN(span_ns, INT64_MAX / 8) * 8) {
    before.from_ns = MAX(before.to_ns - span_ns, 0);
    g_autoptr(GArray) earlier =
        trace_annotations(lanes->trace, lanes->loop->loop.process, before, MOST_LOOKED_AT);
    if (earlier->len == MOST_LOOKED_AT) return false;
    for (guint position = 0; position < earlier->len; position++) {
      const struct annotation *counter = annotation_at(lanes, earlier, position, index, true);
      if (counter) *found = *counter;
    }
  }
  return found->name != NULL;
}

struct figure plot_counter(const struct plot *plot, int index) {
  const struct lanes *lanes = plot->lanes;
  // Of each column, the last value that was set in it or before it.
  g_autofree const struct annotation **latest = g_new0(const struct annotation *, lanes->grid.count);
  struct annotation initial = {0};
  if (value_before(lanes, index, &initial)) latest[0] = &initial;
  double low = MIN((double)initial.value, 0), high = MAX((double)initial.value, 1);
  for (guint position = 0; position < lanes->annotations->len; position++) {
    const struct annotation *counter = annotation_at(lanes, lanes->annotations, position, index, true);
    if (!counter) continue;
    int column = grid_column(lanes->grid, counter->time_ns);
    latest[CLAMP(column, 0, plot->area.width - 1)] = counter;
    low = MIN(low, (double)counter->value);
    high = MAX(high, (double)counter->value);
  }
  struct figure figure = {""};
  for (int i = 0, end = mark_unread(plot); i < end && plot_column_ns(plot, i); i++) {
    if (!latest[i] && i) latest[i] = latest[i - 1];
    if (!latest[i]) continue;
    plot_bar(plot, i, ((double)latest[i]->value - low) / (high - low), COLOUR_GOOD);
    if (lanes->cursor == i || lanes->cursor == NO_CURSOR)
      g_snprintf(figure.text, sizeof figure.text, "%" G_GINT64_FORMAT, latest[i]->value);
  }
  return figure;
}
