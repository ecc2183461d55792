// Loops over a GArray, with `item` pointing at each element in turn. The array must not change meanwhile.
#pragma once

#include <glib.h>

// NOLINTBEGIN(bugprone-macro-parentheses): a type and a declared name cannot be parenthesised
#define EACH(type, item, array)                                                             \
  for (type *item = (type *)(array)->data, *item##_end = item ? item + (array)->len : NULL; \
       item != item##_end; item++)
// NOLINTEND(bugprone-macro-parentheses)
