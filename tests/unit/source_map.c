#include "collector/runtime/node/source_map.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <string.h>

static const char *problem;

static struct source_map *parse(const char *text) {
  return source_map_parse(text, strlen(text), "/srv/dist", &problem);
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

Test(source_map, a_guard_line_is_skipped) {
  const char *prefixes[] = {")]}'\n", "\xef\xbb\xbf)]}',\r\n", ")]}'"};
  for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
    g_autofree char *text = g_strconcat(prefixes[i], "{\"sources\":[\"a\"],\"mappings\":\"AAAA\"}", NULL);
    struct source_map *map = parse(text);
    cr_assert_not_null(map);
    expect_origin(map, 0, 0, "/srv/dist/a:0:0 -");
    source_map_free(map);
  }
}

Test(source_map, broken_characters_are_mended_and_whole_ones_kept_wherever_a_piece_ends) {
  for (size_t padding = 900; padding < 1100; padding++) {
    g_autofree char *spaces = g_strnfill(padding, ' ');
    g_autofree char *text = g_strconcat(
        "{", spaces, "\"sources\":[\"\\ud83d\\ude00é\\uD800-\\udc00\\\\ud800\xe9\"],\"mappings\":\"AAAA\"}",
        NULL);
    struct source_map *map = parse(text);
    cr_assert_not_null(map);
    expect_origin(map, 0, 0, "/srv/dist/😀é\uFFFD-\uFFFD\\ud800?:0:0 -");
    source_map_free(map);
  }
}

Test(source_map, urls_become_paths) {
  const char *cases[][2] = {
      {"../my%20app/caf%C3%A9.ts", "/srv/my app/café.ts"},
      {"100%.ts", "/srv/dist/100%.ts"},
      {"webpack://shop/./src/a.ts", "src/a.ts"},
      {"webpack:///./src/a.vue?3f2a", "src/a.vue"},
      {"webpack://@acme/shop/./src/a.ts", "src/a.ts"},
      {"webpack://shop/../node_modules/pg/index.js", "../node_modules/pg/index.js"},
      {"webpack://_N_E/app/(shop)/page.tsx", "app/(shop)/page.tsx"},
      {"webpack-internal:///(rsc)/./app/page.tsx", "app/page.tsx"},
      {"turbopack:///[project]/app/page.tsx", "app/page.tsx"},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *path = source_url_to_path(cases[i][0], "/srv/dist");
    cr_expect_str_eq(path, cases[i][1]);
  }
}

Test(source_map, listed_sources_and_the_bundlers_own_are_ignored) {
  const char *keys[] = {"ignoreList", "x_google_ignoreList"};
  for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
    g_autofree char *text = g_strdup_printf(
        "{\"sources\":[\"a\",\"b\",\"webpack://x/webpack/"
        "bootstrap\"],\"%s\":[1,-1,9,\"0\"],\"mappings\":\"AAAA,CCAA,CCAA\"}",
        keys[i]);
    struct source_map *map = parse(text);
    for (int column = 0; column < 3; column++) {
      struct original_position found;
      cr_assert(source_map_find(map, 0, column, &found));
      cr_expect_eq(found.ignored, column > 0);
    }
    source_map_free(map);
  }
}

Test(source_map, a_refusal_has_its_reason) {
  cr_expect_null(parse("{\"sources\":["));
  cr_expect_str_eq(problem, "it is not whole JSON");
  cr_expect_null(parse("{\"sources\":[\"a\"],\"mappings\":\"\"}"));
  cr_expect_str_eq(problem, "it has no mappings");
}
