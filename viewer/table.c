#include "viewer/table.h"

#include <string.h>

#include "viewer/text.h"

// One long cell does not widen its whole column.
enum { WIDEST_COLUMN = 80 };

struct table table_begin(const char *alignment) {
  return (struct table){alignment, g_ptr_array_new_with_free_func(g_free)};
}

void table_add(struct table *table, const char *untrusted) {
  g_ptr_array_add(table->cells, text_safe(untrusted));
}

void table_add_all(struct table *table, const char *const *untrusted, size_t count) {
  for (size_t i = 0; i < count; i++) table_add(table, untrusted[i]);
}

void table_end(struct table *table, const char *indent, GString *text) {
  size_t columns = strlen(table->alignment);
  g_autofree int *widths = g_new0(int, columns);
  for (size_t i = 0; i < table->cells->len; i++) {
    int width = text_width(table->cells->pdata[i]);
    widths[i % columns] = CLAMP(width, widths[i % columns], WIDEST_COLUMN);
  }
  for (size_t i = 0; i < table->cells->len; i++) {
    const char *cell = table->cells->pdata[i];
    size_t column = i % columns;
    int spare = widths[column] - text_width(cell), before = table->alignment[column] == 'r' ? spare : 0;
    g_string_append_printf(text, "%s%*s%s%*s", column ? "  " : indent, MAX(before, 0), "", cell,
                           MAX(spare - before, 0), "");
    if (column + 1 < columns) continue;
    while (text->len > 0 && text->str[text->len - 1] == ' ') g_string_truncate(text, text->len - 1);
    g_string_append_c(text, '\n');
  }
  g_ptr_array_unref(table->cells);
}
