// The words and colours that all the views use for loops and episodes. The caller frees each char *.
#pragma once

#include "trace/reader.h"
#include "viewer/screen/terminal/table.h"

char *describe_loop(const struct loop_status *status);
// "842ms", or "842ms+" while it lasts or if it began before the recording.
char *describe_length(const struct episode *episode);
// "stall", "fault", "startup"...
const char *describe_kind(enum episode_kind kind);
char *describe_function(const struct frame *frame);
int episode_colour(enum episode_kind kind);
struct range episode_range(const struct episode *episode);
// "842ms in poll: crypto (pbkdf2Sync)"
void pen_episode(struct pen *pen, const struct episode *episode);
// How many a second.
int64_t describe_rate(int64_t count, double during_ns);
// Whatever their lines. `other` may be NULL.
bool describe_same_function(const struct frame *frame, const struct frame *other);
void describe_duration_cell(struct table *table, int64_t length_ns);
