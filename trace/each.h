// Loops over GLib's containers.
#pragma once

#include <glib.h>

// NOLINTBEGIN(bugprone-macro-parentheses): a type and a declared name cannot be parenthesised
// `item` points at each element of a GArray in turn. The array must not change meanwhile.
#define EACH(type, item, array)                                                             \
  for (type *item = (type *)(array)->data, *item##_end = item ? item + (array)->len : NULL; \
       item != item##_end; item++)

// Runs the statement that follows for each value of a hash table, which it must not add to.
#define EACH_VALUE(type, name, table)                                                      \
  for (GHashTableIter name##_iterator,                                                     \
       *name##_once = (g_hash_table_iter_init(&name##_iterator, table), &name##_iterator); \
       name##_once; name##_once = NULL)                                                    \
    for (type * name; g_hash_table_iter_next(&name##_iterator, NULL, (void **)&name);)
// NOLINTEND(bugprone-macro-parentheses)
