// What the views add to wording.h: colours, and forms short enough for a cell. The caller frees each char *.
#pragma once

#include "viewer/folding.h"
#include "viewer/screen/terminal/table.h"
#include "viewer/wording.h"

// "842ms". It has "+" while it lasts or if it began before the recording, and "~" if it was only watched.
char *describe_length(struct trace *trace, const struct episode *episode);
// "Serving GET /login. 31 connections waited.", or "".
char *describe_circumstances(struct trace *trace, const struct episode *episode);
char *describe_parts(struct trace *trace, const struct episode *episode);  // as wording_parts
// Its name for a process, or "" if it is unknown.
const char *describe_phase(struct trace *trace, int64_t process, enum phase phase);
// Adds a clause, unless it is NULL, as a sentence.
void append_sentence(GString *text, const char *clause);

int episode_colour(enum episode_kind kind);
struct range episode_range(const struct episode *episode);
// "842ms in poll: crypto (pbkdf2Sync)"
void pen_episode(struct pen *pen, struct trace *trace, const struct episode *episode);
// How many a second.
int64_t describe_rate(int64_t count, double during_ns);
void describe_duration_cell(struct table *table, int64_t length_ns);
void describe_count_cell(struct table *table, int64_t count);
// Draws as much of a paragraph as fits in `most_rows` at the top of `area`, which loses the rows that it
// took.
void draw_paragraph(struct canvas *canvas, struct rect *area, int most_rows, int style, const char *text);
