// The lines of source around a frame, from the file as it is now on this machine.
#pragma once

#include "trace/reader.h"
#include "viewer/screen/terminal/canvas.h"

// The last file that was asked for. All zeros is empty.
struct shown_source {
  char *path;
  char *text;           // or NULL, and then
  const char *problem;  // says why
  bool changed;         // since the recording began
};

void source_clear(struct shown_source *source);
// A titled rule, and below it the source with the frame's line marked.
void source_draw(struct shown_source *source, const struct trace *trace, const struct frame *frame,
                 struct canvas *canvas, struct rect area);
