#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "classroom/classroom.h"
#include "cli/command.h"
#include "cli/scratch.h"
#include "viewer/screen/terminal/terminal.h"
#include "viewer/text.h"

struct options {
  gboolean list, print, html, json, predict, lines, hiding, force;
  char *output, *client, *duration, *play;
};

static bool parse_positive(const char *option, const char *text, int64_t *ns, GError **error) {
  if (!text) return true;
  if (parse_duration(text, ns, error) && (*ns > 0 || fail_usage(error, "give a time above zero")))
    return true;
  g_prefix_error(error, "%s: ", option);
  return false;
}

static bool write_out(const struct show *show, const struct options *options, GError **error) {
  (options->print ? show_print : options->html ? show_write_html : show_write_json)(show, stdout);
  return (fflush(stdout) == 0 && !ferror(stdout)) ||
         fail(error, "cannot write the steps: %s", g_strerror(errno));
}

static bool learn(char **operands, const struct options *options, GError **error) {
  int formats = options->print + options->html + options->json;
  if (formats > 1) return fail_usage(error, "give only one of --print, --html and --json");
  if (options->list || (!operands[0] && (formats || !terminal_check("", NULL)))) {
    classroom_list_lessons(stdout);
    return true;
  }
  struct classroom_options classroom = {operands[0],
                                        operands + (operands[0] != NULL),
                                        options->client,
                                        .trace_path = options->output,
                                        .force = options->force,
                                        .lines = options->lines,
                                        .hiding = options->hiding};
  struct stepper_options stepper = {.predict = options->predict};
  if (!parse_positive("--play", options->play, &stepper.pace_ns, error) ||
      !parse_positive("--duration", options->duration, &classroom.limit_ns, error) ||
      (!formats && !terminal_check("use --print or --html to write the steps out", error)))
    return false;
  g_autofree char *folder = scratch_folder_new(error);
  if (!(classroom.folder = folder)) return false;
  struct show show = {0};
  bool ok =
      formats ? classroom_prepare(&classroom, &show, error) : classroom_teach(&classroom, stepper, error);
  scratch_folder_remove(folder);  // before writing, which a closed pipe may end
  ok = ok && (!formats || write_out(&show, options, error));
  show_clear(&show);
  if (ok && options->output && operands[0])
    fprintf(stderr, "To step through it again: loopscope view %s\n", options->output);
  return ok;
}

static int run(const struct command *command, int argc, char **argv, GError **error) {
  struct options options = {0};
  const GOptionEntry entries[] = {
      {"list", 'l', 0, G_OPTION_ARG_NONE, &options.list, "List the lessons", NULL},
      {"predict", 0, 0, G_OPTION_ARG_NONE, &options.predict, "Ask which callback runs next before showing it",
       NULL},
      {"lines", 0, 0, G_OPTION_ARG_NONE, &options.lines, "Go line by line, with the call stack", NULL},
      {"hide-node", 0, 0, G_OPTION_ARG_NONE, &options.hiding,
       "Leave out the steps that are Node's own housekeeping", NULL},
      {"play", 0, 0, G_OPTION_ARG_FILENAME, &options.play, "Play by itself, with this long for each step",
       "TIME"},
      {"print", 0, 0, G_OPTION_ARG_NONE, &options.print, "Write the steps as text", NULL},
      {"html", 0, 0, G_OPTION_ARG_NONE, &options.html, "Write the steps as one offline web page", NULL},
      {"json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Write the steps as JSON", NULL},
      {"client", 0, 0, G_OPTION_ARG_FILENAME, &options.client,
       "Run this once the script listens, with its port in $PORT", "COMMAND"},
      {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &options.duration, "Stop the script after this long (10s)",
       "TIME"},
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output, "Keep the trace, for 'loopscope view'",
       "FILE"},
      {"force", 0, 0, G_OPTION_ARG_NONE, &options.force, "Replace that file if it exists", NULL},
      {0},
  };
  if (command_parse(command, entries, &argc, &argv, error)) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (int i = 1, dashes = 0; i < argc; i++)
      if (strcmp(argv[i], "--") != 0 || dashes++) g_strv_builder_add(builder, argv[i]);
    g_auto(GStrv) operands = g_strv_builder_end(builder);
    learn(operands, &options, error);
  }
  g_free(options.output);
  g_free(options.client);
  g_free(options.duration);
  g_free(options.play);
  return 0;
}

const struct command learn_command = {
    "learn",
    "[LESSON | SCRIPT [-- ARGUMENT...] | TRACE]",
    "Step through a real event loop, one callback at a time",
    "  loopscope learn\n"
    "  loopscope learn order\n"
    "  loopscope learn --predict script.js\n"
    "  loopscope learn --client 'curl -s localhost:$PORT' server.js\n"
    "  loopscope learn --html script.js > steps.html\n",
    run,
};
