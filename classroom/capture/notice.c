#include "classroom/capture/notice.h"

#include <glib.h>

bool notice_read(const char *folder, const char *name, int *value) {
  g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;
  guint64 number;
  if (!g_file_get_contents(path, &text, NULL, NULL) ||
      !g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &number, NULL))
    return false;
  *value = (int)number;
  return true;
}
