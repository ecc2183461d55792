// Rows of text in aligned columns, for printing. The first row is the heading.
#pragma once

#include <glib.h>

struct sheet {
  const char *alignment;  // for each column, 'l' or 'r'; must outlast the sheet
  GPtrArray *cells;
};

struct sheet sheet_begin(const char *alignment);
void sheet_add(struct sheet *sheet, const char *untrusted);
void sheet_add_all(struct sheet *sheet, const char *const *untrusted, size_t count);
#define sheet_add_row(sheet, ...) \
  sheet_add_all(sheet, (const char *[]){__VA_ARGS__}, G_N_ELEMENTS(((const char *[]){__VA_ARGS__})))
// Appends it to `text`, each line after `indent`, and frees it.
void sheet_end(struct sheet *sheet, const char *indent, GString *text);
