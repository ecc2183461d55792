#include "collector/runtime/node/source_map.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <string.h>

static struct source_map *parse(const char *text) {
  return source_map_parse(text, strlen(text), "/srv/dist");
}

static void expect_origin(const struct source_map *map, int line, int column, const char *expected) {
  struct original_position found;
  g_autofree char *text = source_map_find(map, line, column, &found)
                              ? g_strdup_printf("%s:%d:%d %s", found.file, found.line, found.column,
                                                found.name ? found.name : "-")
                              : g_strdup("none");
  cr_expect_str_eq(text, expected, "%d:%d gave %s, not %s", line, column, text, expected);
}

Test(source_map, a_place_takes_the_segment_before_it_on_its_own_line) {
  struct source_map *map = parse(
      "\xef\xbb\xbf{\"sourceRoot\":\"../src\",\"sources\":[\"a.ts\",\"file:///caf%C3%A9.ts\"],\r\n"
      "\"names\":[\"first\"],\"mappings\":\"EAAA,OAASA,UCEL,E;;ADgBA\"}");
  expect_origin(map, 0, 1, "none");
  expect_origin(map, 0, 2, "/srv/src/a.ts:0:0 -");
  expect_origin(map, 0, 9, "/srv/src/a.ts:0:9 first");
  expect_origin(map, 0, 10, "/srv/src/a.ts:0:9 -");
  expect_origin(map, 0, 20, "/café.ts:2:4 -");
  expect_origin(map, 0, 21, "none");
  expect_origin(map, 1, 0, "none");
  expect_origin(map, 2, 500, "/srv/src/a.ts:18:4 -");
  source_map_free(map);
}

Test(source_map, a_section_is_offset_by_columns_on_its_first_line_only) {
  struct source_map *map = parse(
      "{\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"map\":{\"sources\":[\"a\"],\"mappings\":"
      "\"AAAA\"}},"
      "{\"offset\":{\"line\":0,\"column\":50},\"map\":{\"sources\":[\"b\"],\"mappings\":\"AAAA;AACA\"}}]}");
  expect_origin(map, 0, 49, "/srv/dist/a:0:0 -");
  expect_origin(map, 0, 50, "/srv/dist/b:0:0 -");
  expect_origin(map, 1, 0, "/srv/dist/b:1:0 -");
  source_map_free(map);
}

Test(source_map, every_segment_of_a_long_line_is_found) {
  g_autoptr(GString) text = g_string_new("{\"sources\":[\"a\"],\"mappings\":\"AAAA");
  for (int i = 1; i < 1000; i++) g_string_append(text, ",EACA");
  struct source_map *map = parse(g_string_append(text, "\"}")->str);
  for (int column = 0; column < 2000; column++) {
    g_autofree char *expected = g_strdup_printf("/srv/dist/a:%d:0 -", column / 2);
    expect_origin(map, 0, column, expected);
  }
  source_map_free(map);
}

Test(source_map, too_many_values_are_refused_but_commas_in_strings_are_not_values) {
  for (int quoted = 0; quoted < 2; quoted++) {
    g_autoptr(GString) text = g_string_new("{\"sources\":[\"a\"],\"mappings\":\"AAAA\",\"other\":");
    g_string_append(text, quoted ? "\"\\\\\\\"" : "[");
    for (int i = 0; i < 600000; i++) g_string_append(text, "0,");
    struct source_map *map = parse(g_string_append(text, quoted ? "\"}" : "0]}")->str);
    cr_expect_eq(map != NULL, quoted);
    source_map_free(map);
  }
}
