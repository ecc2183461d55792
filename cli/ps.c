#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/listing.h"
#include "viewer/table.h"

static int run(const struct command *command, int argc, char **argv, GError **error) {
  if (!command_parse(command, (GOptionEntry[]){{0}}, &argc, &argv, error)) return 0;
  if (argc > 1) return fail_usage(error, "ps takes no '%s'; pipe it to grep to choose rows", argv[1]);
  size_t hidden;
  g_autoptr(GPtrArray) loopers = survey_loopers(&hidden), rows = listing_rows(loopers);
  struct table table = table_begin("rllrrlll");
  table_add_all(&table, listing_header, LISTING_COLUMNS);
  for (guint index = 0; index < rows->len; index++)
    table_add_all(&table, rows->pdata[index], LISTING_COLUMNS);
  g_autoptr(GString) text = g_string_new(NULL);
  table_end(&table, "", text);
  if (fputs(text->str, stdout) < 0 || fflush(stdout) != 0)
    return fail(error, "cannot write the list: %s", g_strerror(errno));
  if (hidden)
    fprintf(stderr, "loopscope: %zu process%s could not be looked into%s\n", hidden, hidden == 1 ? "" : "es",
            geteuid() ? "; sudo shows those of other users" : "");
  return 0;
}

const struct command ps_command = {
    .name = "ps",
    .arguments = "",
    .summary = "List the event loops on this machine, busiest first, touching none",
    .examples = "  sudo loopscope ps\n",
    .run = run,
};
