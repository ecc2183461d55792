#include "viewer/screen/describe.h"

#include <math.h>

#include "trace/each.h"
#include "viewer/text.h"

char *describe_length(struct trace *trace, const struct episode *episode) {
  return g_strconcat(episode_was_watched(trace, episode) ? "~" : "",
                     format_duration(episode->duration_ns).text,
                     episode->ongoing || episode->began_earlier ? "+" : "", NULL);
}

void append_sentence(GString *text, const char *clause) {
  if (!clause || !*clause) return;
  g_string_append_printf(text, "%s%c%s.", text->len ? " " : "", g_ascii_toupper(*clause), clause + 1);
}

char *describe_circumstances(struct trace *trace, const struct episode *episode) {
  g_autofree char *purpose = wording_purpose(trace, episode), *waiting = wording_waiting(episode->waiting);
  GString *text = g_string_new(NULL);
  append_sentence(text, purpose);
  append_sentence(text, waiting);
  return g_string_free(text, FALSE);
}

char *describe_parts(struct trace *trace, const struct episode *episode) {
  g_autoptr(GArray) parts = trace_parts(trace, episode->id);
  g_autoptr(GArray) shares = g_array_new(FALSE, FALSE, sizeof(struct finding_part));
  double total_ns = 0;
  EACH (struct part, part, parts) total_ns += (double)part->time_ns;
  EACH (struct part, part, parts) {
    struct finding_part share = {*part, (double)part->time_ns / MAX(total_ns, 1)};
    g_array_append_val(shares, share);
  }
  return wording_parts(trace, shares, trace_frame(trace, episode->culprit));
}

const char *describe_phase(struct trace *trace, int64_t process, enum phase phase) {
  return phase == PHASE_UNKNOWN ? "" : wording_phase(trace_process(trace, process), phase);
}

// With no default, the compiler asks for a colour for each new kind.
int episode_colour(enum episode_kind kind) {
  switch (kind) {
  case EPISODE_STALL:
    return COLOUR_STALL;
  case EPISODE_FAULT:
    return COLOUR_WARNING;
  case EPISODE_STARTUP:
    return COLOUR_PHASE(PHASE_STARTUP);
  case EPISODE_OUTSIDE:
    return COLOUR_PHASE(PHASE_OUTSIDE);
  case EPISODE_PARKED:
  case EPISODE_INSTANT:
    break;
  }
  return COLOUR_FAINT;
}

struct range episode_range(const struct episode *episode) {
  return (struct range){episode->start_ns, episode->start_ns + MAX(episode->duration_ns, 1)};
}

void pen_episode(struct pen *pen, struct trace *trace, const struct episode *episode) {
  g_autofree char *length = describe_length(trace, episode);
  pen_text(pen, episode_colour(episode->kind) | STYLE_BOLD, length);
  if (episode->loop && episode->phase != PHASE_UNKNOWN) {
    pen_text(pen, COLOUR_PLAIN, " in ");
    pen_text(pen, COLOUR_PHASE(episode->phase) | STYLE_BOLD,
             describe_phase(trace, episode->process, episode->phase));
  }
  if (episode->cause) pen_format(pen, STYLE_BOLD, ": %s", episode->cause);
  if (episode->detail && *episode->detail) pen_format(pen, COLOUR_PLAIN, " (%s)", episode->detail);
}

int64_t describe_rate(int64_t count, double during_ns) {
  return during_ns > 0 ? llround(fmin((double)count * NS_PER_S / during_ns, 1e15)) : UNMEASURED;
}

void describe_duration_cell(struct table *table, int64_t length_ns) {
  table_add_number(table, (double)length_ns, format_duration(length_ns).text);
}

void describe_count_cell(struct table *table, int64_t count) {
  table_add_number(table, (double)count, format_count(count).text);
}

void draw_paragraph(struct canvas *canvas, struct rect *area, int most_rows, int style, const char *text) {
  if (!text || !*text) return;
  struct rect top = {area->x + 1, area->y, area->width - 2, CLAMP(area->height, 0, most_rows)};
  int rows = canvas_paragraph(canvas, top, style, text);
  area->y += MIN(rows, top.height);
  area->height -= MIN(rows, top.height);
}
