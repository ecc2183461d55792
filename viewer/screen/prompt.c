#include "viewer/screen/prompt.h"

#include <limits.h>

void prompt_open(struct prompt *prompt, const struct viewer *viewer, int action) {
  prompt->action = action;
  g_string_truncate(prompt->text, 0);
  if (action != ACTION_SAVE) return;
  const struct recording *recording = trace_recording(viewer->trace);
  struct figure time = format_clock(recording, recording->duration_ns, 0);
  g_string_printf(prompt->text, "trace-%s.loopscope", g_strdelimit(time.text, ":", '-'));
}

static const char *previous_character(const GString *text, const char *at) {
  const char *previous = g_utf8_find_prev_char(text->str, at);
  return previous ? previous : text->str;
}

int prompt_key(struct prompt *prompt, int key) {
  GString *text = prompt->text;
  int action = prompt->action;
  if (key == KEY_ENTER || key == KEY_ESCAPE)
    prompt->action = 0;
  else if (key == KEY_BACKSPACE)
    g_string_truncate(text, (gsize)(previous_character(text, text->str + text->len) - text->str));
  else if (key == KEY_CONTROL('U') || key == KEY_CONTROL('W'))
    g_string_truncate(text, 0);
  else if (key >= ' ' && key <= UCHAR_MAX && text->len < PATH_MAX)
    g_string_append_c(text, (char)key);
  return key == KEY_ENTER ? action : 0;
}

void prompt_draw(const struct prompt *prompt, struct pen pen) {
  const char *question = prompt->action == ACTION_SAVE ? " Save as: "
                         : prompt->action == ACTION_GO ? " Go to (15:04:05, 35s or -10s): "
                                                       : " Search: ";
  pen_text(&pen, COLOUR_ACCENT | STYLE_BOLD, question);
  // The end of a long answer is the part that is being typed.
  const char *shown = prompt->text->str + prompt->text->len;
  while (shown > prompt->text->str && canvas_text_width(shown) < pen_room(&pen) - 2)
    shown = previous_character(prompt->text, shown);
  pen_text(&pen, COLOUR_PLAIN, shown);
  pen_text(&pen, STYLE_REVERSE, " ");
}

void prompt_go(struct viewer *viewer, const char *time) {
  g_autoptr(GError) error = NULL;
  int64_t time_ns;
  if (!parse_time(time, trace_recording(viewer->trace), &time_ns, &error)) {
    viewer_say(viewer, "%s", error->message);
    return;
  }
  struct range extent = viewer->window.extent;
  if (time_ns < extent.from_ns || time_ns > extent.to_ns)
    viewer_say(viewer, "The trace reaches only from %s to %s.", viewer_time(viewer, extent.from_ns, 1).text,
               viewer_time(viewer, extent.to_ns, 1).text);
  viewer_go(viewer, time_ns);
  if (viewer->view != VIEW_POOL && viewer->view != VIEW_OUTPUT && viewer->view != VIEW_PROFILE)
    viewer_switch(viewer, VIEW_TIMELINE);
}

void prompt_save(struct viewer *viewer, const char *name) {
  g_autofree char *path =
      g_str_has_prefix(name, "~/") ? g_build_filename(g_get_home_dir(), name + 2, NULL) : g_strdup(name);
  g_autoptr(GError) error = NULL;
  if (g_file_test(path, G_FILE_TEST_EXISTS))
    viewer_say(viewer, "Not saved: %s exists. Press s and give another name.", path);
  else if (trace_save(viewer->trace, path, false, &error))
    viewer_say(viewer, "Saved %s. Open it with 'loopscope view'.", path);
  else
    viewer_say(viewer, "Not saved: %s", error->message);
}
