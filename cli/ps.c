#include <stdio.h>
#include <unistd.h>

#include "cli/listing.h"
#include "cli/recording.h"
#include "collector/proc/secrets.h"
#include "viewer/sheet.h"

static int run(const struct command *command, int argc, char **argv, GError **error) {
  gboolean keep_arguments = FALSE;
  const GOptionEntry entries[] = {KEEP_ARGUMENTS_OPTION(keep_arguments), {0}};
  if (!command_parse(command, entries, &argc, &argv, error)) return 0;
  if (keep_arguments) secrets_keep_arguments();
  if (argc > 1) return fail_usage(error, "ps takes no '%s'; pipe it to grep to choose rows", argv[1]);
  size_t hidden;
  g_autoptr(GPtrArray) candidates = list_candidates(&hidden), rows = listing_rows(candidates);
  struct sheet sheet = sheet_begin("rllrrlll");
  sheet_add_all(&sheet, listing_header, LISTING_COLUMNS);
  for (guint index = 0; index < rows->len; index++)
    sheet_add_all(&sheet, rows->pdata[index], LISTING_COLUMNS);
  g_autoptr(GString) text = g_string_new(NULL);
  sheet_end(&sheet, "", text);
  if (fputs(text->str, stdout) < 0 || fflush(stdout) != 0)
    return fail(error, "cannot write the list: %s", g_strerror(errno));
  if (hidden)
    fprintf(stderr, "loopscope: %zu process%s could not be looked into%s\n", hidden, hidden == 1 ? "" : "es",
            geteuid() ? "; sudo shows those of other users" : "");
  return 0;
}

const struct command ps_command = {
    .name = "ps",
    .arguments = "[OPTION...]",
    .summary = "List the event loops on this machine, busiest first, touching none",
    .examples = "  sudo loopscope ps\n",
    .run = run,
};
