#include <criterion/criterion.h>

#include "viewer/screen/actions.h"
#include "viewer/screen/viewer.h"

static struct window window_of(int64_t duration_ns) {
  struct window window = {0};
  window_adjust(&window, 60, (struct range){0, duration_ns});
  window_show(&window, window.extent);
  return window;
}

Test(screen_window, zooms_from_a_day_to_nanoseconds_about_the_cursor) {
  struct window window = window_of(86400 * NS_PER_S);
  cr_expect_eq(window.grid.width_ns, 2000 * NS_PER_S);
  window_go(&window, 43210123456789);
  for (int i = 0; i < 50; i++) window_zoom(&window, 1);
  cr_expect_eq(window.grid.width_ns, 10);
  cr_expect_eq(window.cursor_ns, 43210123456789);
  cr_expect_eq(grid_column(window.grid, window.cursor_ns), 21);
  for (int i = 0; i < 50; i++) window_zoom(&window, -1);
  cr_expect_eq(window.grid.width_ns, 2000 * NS_PER_S);
  cr_expect_eq(window.grid.from_ns, 0);
}

Test(screen_window, the_cursor_stays_in_view_and_the_grid_stays_exact) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  const int64_t durations[] = {0, 1, 7 * NS_PER_S, 86400 * NS_PER_S, INT64_MAX};
  for (size_t d = 0; d < G_N_ELEMENTS(durations); d++) {
    struct window window = window_of(durations[d]);
    for (int round = 0; round < 20000; round++) {
      int columns = g_rand_int_range(random, -200, 200);
      int64_t time_ns = (int64_t)(g_rand_double(random) * 0.99 * (double)durations[d]);
      switch (g_rand_int_range(random, 0, 6)) {
      case 0:
        window_step(&window, columns);
        break;
      case 1:
        window_pan(&window, columns);
        break;
      case 2:
        window_zoom(&window, columns < 0 ? -1 : 1);
        break;
      case 3:
        window_go(&window, time_ns);
        break;
      case 4:
        window_show(&window, (struct range){time_ns / 2, time_ns});
        break;
      default:
        window_adjust(&window, columns, (struct range){time_ns / 4, durations[d]});
      }
      int column = grid_column(window.grid, window.cursor_ns);
      if (column < 0 || column >= (int)window.grid.count || window.grid.from_ns % window.grid.width_ns)
        cr_assert_fail("duration %zu, round %d: the cursor is in column %d", d, round, column);
    }
  }
}

Test(screen_window, no_key_means_two_things_in_one_view) {
  for (int view = 0; view < VIEW_COUNT; view++)
    for (const struct binding *binding = viewer_bindings; binding->action; binding++)
      for (size_t i = 0; i < G_N_ELEMENTS(binding->keys) && binding->keys[i]; i++)
        if (!binding->where || (binding->where & IN_VIEW(view)))
          cr_expect_eq(keys_action(viewer_bindings, IN_VIEW(view), binding->keys[i]), binding->action,
                       "key %d in view %d", binding->keys[i], view);
}
