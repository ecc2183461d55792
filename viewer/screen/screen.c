#include "viewer/screen/screen.h"

#include "viewer/screen/controller.h"

bool screen_check_terminal(GError **error) {
  return terminal_check("without one, use 'loopscope record' and 'loopscope report'", error);
}

bool screen_run(const struct screen_options *options, GError **error) {
  struct controller *controller = controller_open(options, error);
  if (!controller) return false;
  struct terminal_client client = controller_client(controller);
  bool ran = screen_check_terminal(error) && terminal_run(&client, error);
  controller_close(controller);
  return ran;
}
