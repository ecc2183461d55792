#include "cli/listing.h"

const char *const listing_header[] = {"PID",       "USER",   "RUNTIME", "LOOPS", "CPU",
                                      "CONTAINER", "ATTACH", "COMMAND", NULL};

static void free_row(void *row) {
  g_strfreev(row);
}

GPtrArray *listing_rows(const GPtrArray *loopers) {
  GPtrArray *rows = g_ptr_array_new_with_free_func(free_row);
  for (guint index = 0; index < loopers->len; index++) {
    const struct looper *looper = loopers->pdata[index];
    char *row[] = {g_strdup_printf("%d", looper->pid),
                   g_strdup(looper->user),
                   g_strdup(looper->runtime),
                   g_strdup_printf("%u", looper->loops),
                   g_strdup_printf("%.0f%%", 100 * looper->cpu),
                   g_strdup(looper->container ? looper->container : "-"),
                   g_strdup(looper->attach),
                   g_strdup(looper->command),
                   NULL};
    g_ptr_array_add(rows, g_memdup2(row, sizeof row));
  }
  return rows;
}
