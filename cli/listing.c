#include "cli/listing.h"

const char *const listing_header[] = {"PID",       "USER",   "RUNTIME", "LOOPS", "CPU",
                                      "CONTAINER", "ATTACH", "COMMAND", NULL};

static void free_row(void *row) {
  g_strfreev(row);
}

GPtrArray *listing_rows(const GPtrArray *candidates) {
  GPtrArray *rows = g_ptr_array_new_with_free_func(free_row);
  for (guint index = 0; index < candidates->len; index++) {
    const struct candidate *candidate = candidates->pdata[index];
    char *row[] = {g_strdup_printf("%d", candidate->pid),
                   g_strdup(candidate->user),
                   g_strdup(candidate->runtime),
                   g_strdup_printf("%u", candidate->loops),
                   g_strdup_printf("%.0f%%", 100 * candidate->cpu),
                   g_strdup(candidate->container ? candidate->container : "-"),
                   g_strdup(candidate->attach),
                   g_strdup(candidate->command),
                   NULL};
    g_ptr_array_add(rows, g_memdup2(row, sizeof row));
  }
  return rows;
}
