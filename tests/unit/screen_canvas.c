#include <criterion/criterion.h>
#include <locale.h>

#include "viewer/screen/terminal/keys.h"
#include "viewer/screen/terminal/table.h"

static void use_utf8(void) {
  cr_assert(setlocale(LC_CTYPE, "C.UTF-8"));
}

TestSuite(screen_canvas, .init = use_utf8);

static void expect_shown(struct canvas *canvas, const char *expected) {
  g_autofree char *text = canvas_to_text(canvas);
  cr_expect_str_eq(text, expected);
  canvas_free(canvas);
}

static void expect_line(int width, const char *text, const char *expected) {
  struct canvas *canvas = canvas_new(width, 1);
  struct pen pen = canvas_pen(canvas, canvas_bounds(canvas), 0);
  pen_text(&pen, COLOUR_PLAIN, text);
  expect_shown(canvas, expected);
}

Test(screen_canvas, names_stay_text) {
  expect_line(20, "a\033[2Jb\a\r\n", "a�[2Jb���\n");
  expect_line(20,
              "\xc2\x9b"
              "31m\xff\xe6\x97",
              "�31m���\n");
  expect_line(20, "\xe2\x80\xaesj.txt\xe2\x80\xac", "�sj.txt�\n");
}

Test(screen_canvas, wide_and_combining_characters_are_clipped_whole) {
  expect_line(6, "日本語", "日本語\n");
  expect_line(5, "日本語", "日本…\n");
  expect_line(4, "日本語", "日 …\n");
  expect_line(4, "cafe\xcc\x81", "cafe\xcc\x81\n");
}

Test(screen_canvas, falls_back_to_ascii) {
  setlocale(LC_CTYPE, "C");
  expect_line(20, "▁▄█ ← é日", "_:# < ??\n");
}

Test(screen_canvas, paragraphs_wrap_at_spaces_and_show_a_cut) {
  struct canvas *canvas = canvas_new(9, 2);
  cr_expect_eq(canvas_paragraph(canvas, canvas_bounds(canvas), COLOUR_PLAIN, "one two three four five"), 3);
  expect_shown(canvas, "one two\nthree fo…\n");
}

Test(screen_canvas, every_line_keeps_its_width_whatever_is_drawn) {
  static const char *const pieces[] = {"a", " ", "日", "\xcc\x81", "\xff", "\033", "😀", "\n"};
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  struct canvas *canvas = canvas_new(12, 4);
  for (int round = 0; round < 20000; round++) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = g_rand_int_range(random, 0, 12); i > 0; i--)
      g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    struct rect area = {g_rand_int_range(random, -3, 14), g_rand_int_range(random, -2, 5),
                        g_rand_int_range(random, -1, 16), g_rand_int_range(random, -1, 4)};
    canvas_paragraph(canvas, area, COLOUR_PLAIN, text->str);
    for (int y = 0; y < canvas->height; y++) {
      int width = 0;
      for (int x = 0; x < canvas->width; x++) {
        gunichar character = canvas->cells[y * canvas->width + x].character;
        if (character) width += g_unichar_iswide(character) ? 2 : 1;
      }
      if (width != canvas->width) cr_assert_fail("round %d left a line %d wide", round, width);
    }
  }
  canvas_free(canvas);
}

Test(screen_canvas, hints_give_way_to_help_and_quit) {
  static const struct binding bindings[] = {
      {1, {KEY_LEFT}, "move"},
      {2, {KEY_RIGHT}, "move"},
      {3, {'x'}, "elsewhere", .where = 2},
      {4, {'z'}, "zoom"},
      {5, {'?'}, "help"},
      {6, {'q'}, "quit"},
      {0},
  };
  struct canvas *canvas = canvas_new(26, 1);
  keys_draw_hints(bindings, 1, canvas_pen(canvas, canvas_bounds(canvas), 0));
  expect_shown(canvas, " ←→ move  ? help  q quit\n");
  cr_expect_eq(keys_action(bindings, 1, 'x'), 0);
  cr_expect_eq(keys_action(bindings, 2, 'x'), 3);
}

static void fill_table(struct table *table, const double *numbers, int count) {
  table_clear(table);
  for (int i = 0; i < count; i++) {
    table_add_row(table, i + 1, COLOUR_PLAIN);
    table_add_number(table, numbers[i], "n");
  }
}

Test(screen_canvas, a_selection_follows_its_row_when_the_order_changes) {
  static const struct table_column columns[] = {{"N", true}, {0}};
  struct table *table = table_new(columns, 0);
  fill_table(table, (double[]){1, 3, 2}, 3);
  cr_expect_eq(table_selected(table), 2);
  table_move(table, MOTION_DOWN);
  cr_expect_eq(table_selected(table), 3);
  fill_table(table, (double[]){5, 4, 0}, 3);
  cr_expect_eq(table_selected(table), 3);
  table_free(table);
}
