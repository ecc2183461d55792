#include "collector/source/uprobe_hazards.h"

#include <criterion/criterion.h>

Test(uprobe_hazards, a_shadow_stack_is_read_from_its_own_line_of_the_status) {
  cr_assert(status_shows_shadow_stack(
      "Name:\tnode\nx86_Thread_features:\tshstk wrss \nx86_Thread_features_locked:\t\n"));
  cr_assert_not(status_shows_shadow_stack(
      "Name:\tshstk\nx86_Thread_features:\t\nx86_Thread_features_locked:\tshstk wrss \n"));
  cr_assert_not(status_shows_shadow_stack("Name:\tnode\nThreads:\t7\n"));
}
