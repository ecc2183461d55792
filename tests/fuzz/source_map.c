// Any text as a source map, and as the mappings of an otherwise sound one.
#include "collector/runtime/node/source_map.h"

#include <glib.h>
#include <string.h>

static void probe(const char *text, size_t size) {
  const char *problem = NULL;
  struct source_map *map = source_map_parse(text, size, "/srv/dist", &problem);
  g_assert_true(map || problem);
  static const int32_t places[] = {0, 1, 2, 9, 100, 5000, INT32_MAX};
  for (size_t line = 0; map && line < G_N_ELEMENTS(places); line++) {
    for (size_t column = 0; column < G_N_ELEMENTS(places); column++) {
      struct original_position original;
      if (!source_map_find(map, places[line], places[column], &original)) continue;
      g_assert_true(original.line >= 0 && original.column >= 0);
      g_assert_true(g_utf8_validate(original.file, -1, NULL));
      g_assert_true(!original.name || g_utf8_validate(original.name, -1, NULL));
    }
  }
  source_map_free(map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  probe((const char *)data, size);
  g_autofree char *mappings = g_strndup((const char *)data, size);
  g_autofree char *text =
      g_strdup_printf("{\"sources\":[\"a.ts\",null],\"names\":[\"n\"],\"mappings\":\"%s\"}", mappings);
  probe(text, strlen(text));
  return 0;
}
