// Rows of text in aligned columns. The first row is the heading.
#pragma once

#include <glib.h>

struct table {
  const char *alignment;  // for each column, 'l' or 'r'; must outlast the table
  GPtrArray *cells;
};

struct table table_begin(const char *alignment);
void table_add(struct table *table, const char *untrusted);
void table_add_all(struct table *table, const char *const *untrusted, size_t count);
#define table_add_row(table, ...) \
  table_add_all(table, (const char *[]){__VA_ARGS__}, G_N_ELEMENTS(((const char *[]){__VA_ARGS__})))
// Appends it to `text`, each line after `indent`, and frees it.
void table_end(struct table *table, const char *indent, GString *text);
