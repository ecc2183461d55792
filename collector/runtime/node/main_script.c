#include "collector/runtime/node/main_script.h"

#include "collector/proc/procfs.h"

// Node's own copy of its command line outlasts `process.title`, which overwrites the one in /proc. It is the
// last list of strings among the options that this symbol points to.
#define OPTIONS_SYMBOL "_ZN4node11per_process11cli_optionsE"
#define OPTIONS_WORDS 128
#define MAX_ARGUMENTS 4096

// libstdc++'s std::string.
struct cxx_string {
  uint64_t text, length, spare[2];
};

static const char *const TAKES_VALUE[] = {"-r",
                                          "--require",
                                          "--import",
                                          "--loader",
                                          "--experimental-loader",
                                          "-C",
                                          "--conditions",
                                          "--env-file",
                                          "--env-file-if-exists",
                                          "--title",
                                          "--inspect-port",
                                          "--input-type",
                                          "--*-dir",
                                          "--*-name",
                                          "--*-config",
                                          "--watch-path",
                                          "--disable-warning",
                                          "--unhandled-rejections",
                                          "--dns-result-order",
                                          "--max-http-header-size",
                                          NULL};
static const char *const RUNS_NO_SCRIPT[] = {"-", "-e", "-p", "-pe", "--eval*", "--print", "--print=*", NULL};

static char **read_strings(struct proc *proc, uint64_t begin, uint64_t end) {
  if (end <= begin || (end - begin) % sizeof(struct cxx_string) ||
      (end - begin) / sizeof(struct cxx_string) > MAX_ARGUMENTS)
    return NULL;
  g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
  for (struct cxx_string string; begin < end; begin += sizeof string) {
    char text[PATH_MAX] = "";
    if (!proc_read(proc, begin, &string, sizeof string) ||
        !proc_read(proc, string.text, text, MIN(string.length, sizeof text - 1)) ||
        strlen(text) != MIN(string.length, sizeof text - 1))
      return NULL;
    g_strv_builder_add(strings, text);
  }
  return g_strv_builder_end(strings);
}

static char **original_arguments(const struct interpreted_process *process) {
  struct image *image = locator_interpreter(process->locator);
  struct symbol symbol;
  uint64_t options, words[OPTIONS_WORDS];
  if (!image || !image_exported_symbol(image, OPTIONS_SYMBOL, &symbol) ||
      !proc_read(process->proc, symbol.address + locator_interpreter_bias(process->locator), &options,
                 sizeof options) ||
      !proc_read(process->proc, options, words, sizeof words))
    return NULL;
  // A vector is its beginning, its end and the end of its room. No list before this one has a program's name.
  for (size_t i = 0; i + 2 < OPTIONS_WORDS; i++) {
    char **strings =
        words[i + 2] >= words[i + 1] ? read_strings(process->proc, words[i], words[i + 1]) : NULL;
    if (strings && strings[0][0] && !g_str_has_prefix(strings[0], "CVE-")) return strings;
    g_strfreev(strings);
  }
  return NULL;
}

static const char *script_among(char **arguments) {
  for (char **word = arguments + (*arguments != NULL); *word; word++) {
    if (ownership_matches(RUNS_NO_SCRIPT, *word)) return NULL;
    if (**word != '-') return *word;
    if (word[1] && !strchr(*word, '=') && ownership_matches(TAKES_VALUE, *word)) word++;
  }
  return NULL;
}

char *node_main_script(const struct interpreted_process *process) {
  // PM2 starts a script of its own, which loads this one as the main module.
  g_autofree char *managed = proc_variable(process->proc, "pm_exec_path");
  g_auto(GStrv) arguments = original_arguments(process);
  if (!arguments) arguments = procfs_arguments(proc_pid(process->proc));
  const char *script = script_among(arguments);
  if (script && managed && strstr(script, "/ProcessContainer")) script = managed;
  return script ? proc_resolve_argument(process->proc, script) : NULL;
}
