#include "viewer/screen/views/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_SOURCE = 16 << 20, GUTTER = 8 };

void source_clear(struct shown_source *source) {
  g_free(source->path);
  g_free(source->text);
  *source = (struct shown_source){0};
}

// The traced program chooses the name, so it may lead to a pipe, a device, or a secret that only root can
// read.
static const char *refusal(const struct stat *file, const struct trace *trace) {
  if (!S_ISREG(file->st_mode) || file->st_size == 0) return "it is empty, or not an ordinary file";
  if (file->st_size > LARGEST_SOURCE) return "it is larger than 16 MiB";
  if (geteuid() != 0 || (file->st_mode & S_IROTH)) return NULL;
  struct stat trace_file;
  bool own =
      file->st_uid != 0 && stat(trace_path(trace), &trace_file) == 0 && trace_file.st_uid == file->st_uid;
  return own ? NULL : "root is not shown private files that a trace names";
}

static void read_source(struct shown_source *source, const struct trace *trace) {
  g_autofree char *from_url = g_filename_from_uri(source->path, NULL, NULL);
  // O_PATH opens nothing, so the file can be looked at first and cannot then be swapped.
  int handle = open(from_url ? from_url : source->path, O_PATH | O_CLOEXEC);
  struct stat file;
  if (handle < 0 || fstat(handle, &file) != 0) {
    source->problem = g_strerror(errno);
  } else if (!(source->problem = refusal(&file, trace))) {
    g_autofree char *same = g_strdup_printf("/proc/self/fd/%d", handle);
    if (!g_file_get_contents(same, &source->text, NULL, NULL)) source->problem = "it cannot be read";
    source->changed = file.st_mtime > trace_recording(trace)->started_realtime_ns / NS_PER_S;
  }
  if (handle >= 0) close(handle);
}

static const char *next_line(const char *text) {
  const char *end = strchr(text, '\n');
  return end && end[1] ? end + 1 : NULL;
}

static void draw_line(const char *line, int number, int indent, bool marked, struct pen pen) {
  g_autofree char *text = g_strndup(line, strcspn(line, "\r\n"));
  pen_format(&pen, marked ? COLOUR_STALL | STYLE_BOLD : COLOUR_FAINT, "%s%5d  ", marked ? "▸" : " ", number);
  const char *shown = canvas_text_skip(text, indent);
  for (; *shown == '\t'; shown++) pen_text(&pen, COLOUR_PLAIN, "    ");
  pen_text(&pen, marked ? COLOUR_STALL | STYLE_BOLD : COLOUR_PLAIN, shown);
}

// False if the file has no such line.
static bool draw_lines(const char *text, const struct frame *frame, struct canvas *canvas, struct rect area) {
  int first = MAX(frame->line - area.height / 2, 1), room = area.width - GUTTER;
  // In a minified file the column says more than the line.
  int indent = frame->column > room ? frame->column - room / 4 : 0;
  if (g_str_has_prefix(text, "\xef\xbb\xbf")) text += 3;
  for (int number = 1; text && number < first; number++) text = next_line(text);
  const char *marked = text;
  for (int number = first; marked && number < frame->line; number++) marked = next_line(marked);
  for (int row = 0; marked && text && row < area.height; row++, text = next_line(text))
    draw_line(text, first + row, indent, text == marked, canvas_pen(canvas, area, row));
  return marked != NULL;
}

void source_draw(struct shown_source *source, const struct trace *trace, const struct frame *frame,
                 struct canvas *canvas, struct rect area) {
  struct rect body = {area.x, area.y + 1, area.width, area.height - 1};
  struct pen pen = canvas_pen(canvas, body, 0);
  if (!frame || !frame->file || frame->line <= 0 || g_str_has_prefix(frame->file, "node:")) {
    canvas_rule(canvas, area, 0, STYLE_BOLD, "source");
    pen_text(&pen, COLOUR_FAINT, " This frame has no source file to show.");
    return;
  }
  if (g_strcmp0(source->path, frame->file) != 0) {
    source_clear(source);
    source->path = g_strdup(frame->file);
    read_source(source, trace);
  }
  g_autofree char *title =
      g_strconcat(source->changed ? "changed since the recording: " : "", frame->file, NULL);
  canvas_rule(canvas, area, 0, source->changed ? COLOUR_WARNING | STYLE_BOLD : STYLE_BOLD, title);
  if (!source->text)
    pen_format(&pen, COLOUR_FAINT, " Not shown: %s.", source->problem);
  else if (!draw_lines(source->text, frame, canvas, body))
    pen_format(&pen, COLOUR_FAINT, " Not shown: the file here has no line %d.", frame->line);
}
