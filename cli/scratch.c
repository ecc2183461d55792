#include "cli/scratch.h"

#include <glib/gstdio.h>

#include "collector/record/launch/invoker.h"

char *scratch_folder_new(GError **error) {
  invoker_own_files(true);
  char *folder = g_dir_make_tmp("loopscope.XXXXXX", error);
  invoker_own_files(false);
  if (!folder) g_prefix_error(error, "cannot make a scratch folder; set TMPDIR to a writable one: ");
  return folder;
}

void scratch_folder_remove(const char *folder) {
  // The folder is the invoker's, who could have put a link in its place.
  invoker_own_files(true);
  g_autoptr(GDir) listing = folder ? g_dir_open(folder, 0, NULL) : NULL;
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_unlink(path);
  }
  if (folder) g_rmdir(folder);
  invoker_own_files(false);
}
