#include "viewer/sheet.h"

#include <string.h>

#include "viewer/text.h"

// One long cell does not widen its whole column.
enum { WIDEST_COLUMN = 80 };

struct sheet sheet_begin(const char *alignment) {
  return (struct sheet){alignment, g_ptr_array_new_with_free_func(g_free)};
}

void sheet_add(struct sheet *sheet, const char *untrusted) {
  g_ptr_array_add(sheet->cells, text_safe(untrusted));
}

void sheet_add_all(struct sheet *sheet, const char *const *untrusted, size_t count) {
  for (size_t i = 0; i < count; i++) sheet_add(sheet, untrusted[i]);
}

void sheet_end(struct sheet *sheet, const char *indent, GString *text) {
  size_t columns = strlen(sheet->alignment);
  g_autofree int *widths = g_new0(int, columns);
  for (size_t i = 0; i < sheet->cells->len; i++) {
    int width = text_width(sheet->cells->pdata[i]);
    widths[i % columns] = CLAMP(width, widths[i % columns], WIDEST_COLUMN);
  }
  for (size_t i = 0; i < sheet->cells->len; i++) {
    const char *cell = sheet->cells->pdata[i];
    size_t column = i % columns;
    int spare = widths[column] - text_width(cell), before = sheet->alignment[column] == 'r' ? spare : 0;
    g_string_append_printf(text, "%s%*s%s%*s", column ? "  " : indent, MAX(before, 0), "", cell,
                           MAX(spare - before, 0), "");
    if (column + 1 < columns) continue;
    while (text->len > 0 && text->str[text->len - 1] == ' ') g_string_truncate(text, text->len - 1);
    g_string_append_c(text, '\n');
  }
  g_ptr_array_unref(sheet->cells);
}
