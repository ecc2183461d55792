#include "viewer/screen/screen.h"

#include "viewer/screen/terminal/terminal.h"

bool screen_check_terminal(GError **error) {
  return terminal_check("use 'loopscope record' and 'loopscope report' instead", error);
}

bool screen_run(const struct screen_options *options, GError **error) {
  return fail(error, "cannot show %s: this build has no timeline; use 'loopscope report'",
              options->trace_path);
}
