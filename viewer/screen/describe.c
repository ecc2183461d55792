#include "viewer/screen/describe.h"

#include <math.h>

#include "viewer/text.h"

static const struct {
  const char *name;
  int colour;
} kinds[] = {
    [EPISODE_STALL] = {"stall", COLOUR_STALL},
    [EPISODE_FAULT] = {"fault", COLOUR_WARNING},
    [EPISODE_STARTUP] = {"startup", COLOUR_PHASE(PHASE_STARTUP)},
    [EPISODE_OUTSIDE] = {"outside the loop", COLOUR_PHASE(PHASE_OUTSIDE)},
    [EPISODE_PARKED] = {"parked", COLOUR_FAINT},
};

char *describe_loop(const struct loop_status *status) {
  if (status->loop.name) return g_strdup_printf("pid %d %s", status->process->pid, status->loop.name);
  return g_strdup_printf("pid %d thread %d", status->process->pid, status->loop.tid);
}

char *describe_length(const struct episode *episode) {
  bool at_least = episode->ongoing || episode->began_earlier;
  return g_strconcat(format_duration(episode->duration_ns).text, at_least ? "+" : "", NULL);
}

const char *describe_kind(enum episode_kind kind) {
  return kinds[kind].name;
}

char *describe_function(const struct frame *frame) {
  return format_frame(&(struct frame){.kind = frame->kind, .function = frame->function}, true);
}

int episode_colour(enum episode_kind kind) {
  return kinds[kind].colour;
}

struct range episode_range(const struct episode *episode) {
  return (struct range){episode->start_ns, episode->start_ns + MAX(episode->duration_ns, 1)};
}

void pen_episode(struct pen *pen, const struct episode *episode) {
  g_autofree char *length = describe_length(episode);
  pen_text(pen, episode_colour(episode->kind) | STYLE_BOLD, length);
  if (episode->loop && episode->phase != PHASE_UNKNOWN) {
    pen_text(pen, COLOUR_PLAIN, " in ");
    pen_text(pen, COLOUR_PHASE(episode->phase) | STYLE_BOLD, phase_name(episode->phase));
  }
  if (episode->cause) pen_format(pen, STYLE_BOLD, ": %s", episode->cause);
  if (episode->detail && *episode->detail) pen_format(pen, COLOUR_PLAIN, " (%s)", episode->detail);
}

int64_t describe_rate(int64_t count, double during_ns) {
  return during_ns > 0 ? llround(fmin((double)count * NS_PER_S / during_ns, 1e15)) : UNMEASURED;
}

bool describe_same_function(const struct frame *frame, const struct frame *other) {
  return other && g_strcmp0(frame->function, other->function) == 0 &&
         g_strcmp0(frame->file, other->file) == 0;
}

void describe_duration_cell(struct table *table, int64_t length_ns) {
  table_add_number(table, (double)length_ns, format_duration(length_ns).text);
}
