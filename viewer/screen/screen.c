#include "viewer/screen/screen.h"

#include "viewer/screen/session.h"

bool screen_check_terminal(GError **error) {
  return terminal_check("without one, use 'loopscope record' and 'loopscope report'", error);
}

bool screen_run(const struct screen_options *options, GError **error) {
  struct session *session = session_open(options, error);
  if (!session) return false;
  struct terminal_client client = session_client(session);
  bool ran = screen_check_terminal(error) && terminal_run(&client, error);
  session_close(session);
  return ran;
}
