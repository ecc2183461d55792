#include "collector/proc/secrets.h"

#include <glib.h>

#include "collector/proc/secrets_patterns.h"

enum { MOST_SUBCOMMANDS = 2, MOST_NESTED_SHELLS = 3 };

// What a word may be. Each pattern must match the whole word.
enum shape {
  NUMBER,
  LONG_OPTION,
  ASSIGNMENT,
  PATH,
  SCRIPT,
  WORD,
  VERB,
  TITLE_WORD,
  SHELL,
  SHELL_RUNS,
  INTERPRETER,
  RUNS_TEXT,
  PYTHON,
  WRAPPER,
  HAS_SUBCOMMANDS,
  SHAPES
};

#define PATH_PATTERN "(?!-)[\\w .,+@~/()\\[\\]\\x80-\\xff-]+"
#define PYTHON_PATTERN "(python|pypy)[\\d.]*t?"
#define SHELL_PATTERN "(ba|da|a|z|k)?sh"

static const char *const shapes[SHAPES] = {
    [NUMBER] = "\\d{1,5}(\\.\\d{1,3})?(ms|[smhd%]|[kKMG]i?B?)?",
    [LONG_OPTION] = "--([a-z]{1,20}([A-Z][a-z]{2,20}){0,4}\\d{0,3}([-_.]|$)){0,8}",
    [ASSIGNMENT] = "[A-Za-z_]\\w{0,63}=.*",
    [PATH] = PATH_PATTERN,
    [SCRIPT] = PATH_PATTERN "(\\.([cm]?[jt]sx?|py|sh|lua|rb|pl|php)|bin/[a-z][a-z0-9-]*)",
    [WORD] = "[a-z][a-z_-]{0,23}",
    [VERB] =
        "add|api|apply|backup|build|check|clean|clone|compile|config|convert|copy|cp|create|daemon|delete|"
        "deploy|dev|diff|down|download|dump|exec|export|fetch|generate|get|import|init|install|lint|list|"
        "log|login|logs|ls|migrate|preview|publish|pull|push|put|reload|remove|render|restart|restore|rm|"
        "run|runserver|serve|server|set|show|start|status|stop|sync|up|update|upgrade|upload|watch|worker",
    // As in "nginx: worker process" and "next-server (v15.1.0)".
    [TITLE_WORD] = "[a-z][a-z0-9_-]{0,23}:|master|primary|worker|process|\\(?v\\d+(\\.\\d+){1,2}[):]?",
    [SHELL] = SHELL_PATTERN,
    [SHELL_RUNS] = "-[eilux]{0,4}c",
    [INTERPRETER] = "node(js)?|tsx|ts-node|lua(jit)?[\\d.]*|ruby|perl|php|" PYTHON_PATTERN "|" SHELL_PATTERN,
    [RUNS_TEXT] = "-[A-Za-z]*[ceps]|--eval|--print",
    [PYTHON] = PYTHON_PATTERN,
    [WRAPPER] =
        "env|exec|sudo|nice|nohup|setsid|time|timeout|npx|tini|dumb-init|"
        "taskset|prlimit|chrt|ionice|numactl|setpriv|unshare|stdbuf",
    [HAS_SUBCOMMANDS] =
        "git|npm|pnpm|yarn|docker|podman|kubectl|helm|systemctl|apt|apt-get|pip3?|cargo|go|"
        "aws|gcloud|az|gh|openssl|terraform|pm2",
};

static bool keeps_arguments;

void secrets_keep_arguments(void) {
  keeps_arguments = true;
}

static bool is(enum shape shape, const char *word) {
  static GRegex *compiled[SHAPES];
  if (g_once_init_enter(&compiled[shape])) {
    g_autofree char *whole = g_strdup_printf("^(?:%s)\\z", shapes[shape]);
    // Bytes, as a command line need not be UTF-8.
    g_once_init_leave(&compiled[shape], g_regex_new(whole, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL));
  }
  return g_regex_match(compiled[shape], word, 0, NULL);
}

// What the next word can be, going by those before it.
struct reading {
  GString *kept;
  int shells;           // how many shells' commands we are inside
  char program[32];     // its file's name; empty until it has come
  bool wants_script;    // an interpreter, with nothing in doubt since
  bool wants_commands;  // a shell that was given -c
  bool wants_module;    // Python that was given -m
  bool after_option;    // so this may be that option's value
  bool in_doubt;        // a word was masked, which may have been the program
  int subcommands;      // how many may still come
};

static void keep(struct reading *reading, const char *text) {
  GString *kept = reading->kept;
  if (g_str_equal(text, SECRETS_MASK) && g_str_has_suffix(kept->str, " " SECRETS_MASK)) return;
  g_string_append_printf(kept, "%s%s", kept->len ? " " : "", text);
}

// A name, and the value that is joined to it.
static void keep_name(struct reading *reading, const char *word, size_t length, bool may_keep_number) {
  const char *value = word + length;
  bool harmless = !*value || (may_keep_number && is(NUMBER, value));
  g_autofree char *text = g_strdup_printf("%.*s%s", (int)length, word, harmless ? value : SECRETS_MASK);
  keep(reading, text);
}

static void keep_program(struct reading *reading, const char *word) {
  g_autofree char *path = secrets_masked_path(word), *name = g_path_get_basename(word);
  keep(reading, path);
  bool wraps = is(WRAPPER, name);
  g_strlcpy(reading->program, wraps ? "" : name, sizeof reading->program);
  reading->wants_script = is(INTERPRETER, name);
  reading->subcommands = MOST_SUBCOMMANDS;
}

static void keep_mask(struct reading *reading, bool is_value) {
  keep(reading, SECRETS_MASK);
  reading->wants_script = false;
  reading->in_doubt = true;
  if (!is_value) reading->subcommands = 0;
}

static void read_option(struct reading *reading, const char *word) {
  size_t length = strcspn(word, "=");
  g_autofree char *name = g_strndup(word, length);
  reading->wants_commands = is(SHELL, reading->program) && is(SHELL_RUNS, word);
  reading->wants_module = reading->wants_script && is(PYTHON, reading->program) && g_str_equal(word, "-m");
  reading->after_option = !word[length] && !g_str_equal(word, "--");
  // What follows such a program is its arguments.
  if (is(RUNS_TEXT, name)) reading->wants_script = false;
  if (reading->wants_commands) {
    keep(reading, word);
  } else if (is(LONG_OPTION, name)) {
    keep_name(reading, word, length + (word[length] == '='), true);
  } else if (g_ascii_isalnum(word[1])) {
    // What is joined to a short option may be its value, as in -pSECRET.
    keep_name(reading, word, 2, word[1] != 'p');
  } else {
    keep(reading, word[1] ? SECRETS_MASK : word);
  }
}

static void read_commands(struct reading *outer, const char *text);

static void read_word(struct reading *reading, const char *word) {
  // As newer C libraries' system() and popen() write it.
  if (reading->wants_commands && g_str_equal(word, "--")) return;
  const struct reading before = *reading;
  reading->after_option = reading->wants_commands = reading->wants_module = false;
  // Among a wrapper's options, only a program that is known can be told from their values.
  g_autofree char *name = g_path_get_basename(word);
  bool wants_program =
      !before.program[0] && ((!before.in_doubt && !before.after_option) || is(INTERPRETER, name));
  bool is_subcommand = before.subcommands && !before.after_option &&
                       (is(VERB, word) || (before.subcommands == MOST_SUBCOMMANDS && !before.in_doubt &&
                                           is(HAS_SUBCOMMANDS, before.program) && is(WORD, word)));
  if (before.wants_commands && before.shells < MOST_NESTED_SHELLS) {
    read_commands(reading, word);
  } else if (word[0] == '-') {
    read_option(reading, word);
  } else if (is(NUMBER, word)) {
    keep(reading, word);
  } else if (wants_program && is(ASSIGNMENT, word)) {
    keep_name(reading, word, strcspn(word, "=") + 1, true);
  } else if (is(SCRIPT, word) ? before.wants_script || !strchr(word, ' ') || wants_program
                              : is(PATH, word) && (wants_program || before.wants_module ||
                                                   (before.wants_script && !before.after_option))) {
    keep_program(reading, word);
  } else if (is_subcommand) {
    keep(reading, word);
    reading->subcommands--;
  } else {
    keep_mask(reading, before.after_option);
  }
}

// What a shell runs, up to the first thing that is not plainly a list of commands.
static void read_commands(struct reading *outer, const char *text) {
  static const char token[] =
      "\\G[ \\t]*(?:(&&|\\|\\|?|;|&(?!>))|"
      "(?!#)((?:\\\\.|\"(?:\\\\.|[^\"\\\\])*+\"|'[^']*+'|>&|&>|[^\\s;&|<\"'\\\\`()])++))";
  g_autoptr(GRegex) regex = g_regex_new(token, G_REGEX_RAW, 0, NULL);
  const struct reading fresh = {.kept = outer->kept, .shells = outer->shells + 1};
  struct reading reading = fresh;
  int end = 0;
  g_autoptr(GMatchInfo) match = NULL;
  for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
    g_match_info_fetch_pos(match, 0, NULL, &end);
    g_autofree char *separator = g_match_info_fetch(match, 1), *quoted = g_match_info_fetch(match, 2);
    g_autofree char *word = *separator ? NULL : g_shell_unquote(quoted, NULL);
    if (word) {
      read_word(&reading, word);
    } else {
      keep(&reading, *separator ? separator : SECRETS_MASK);
      reading = fresh;
    }
  }
  if (text[(size_t)end + strspn(text + end, " \t\r\n")]) keep(&reading, SECRETS_MASK);
  outer->wants_script = false;
  outer->subcommands = 0;
}

// A program that sets its title puts a whole command, or a sentence, in place of its first word.
static void read_title(struct reading *reading, const char *title) {
  g_auto(GStrv) words = g_strsplit_set(title, " \t\r\n", -1);
  bool leading = true;
  for (char **word = words; *word; word++) {
    if (!**word) continue;
    bool first = !reading->kept->len;
    if (leading && is(TITLE_WORD, *word) && (first || !g_str_has_suffix(*word, ":") || **word == 'v')) {
      keep(reading, *word);
      reading->in_doubt = true;
    } else {
      read_word(reading, *word);
      leading = first;
    }
  }
}

char *secrets_masked_command(char *const *words) {
  if (keeps_arguments) return secrets_mask_patterns(words);
  struct reading reading = {.kept = g_string_new(NULL)};
  for (char *const *word = words; *word; word++) {
    bool is_path = words[1] && (**word == '/' || **word == '.');
    if (word == words && !is_path && strpbrk(*word, " \t\r\n"))
      read_title(&reading, *word);
    else
      read_word(&reading, *word);
  }
  // A number or a script's name is still a secret after --password.
  g_autofree char *kept = g_string_free(reading.kept, FALSE);
  g_auto(GStrv) kept_words = g_strsplit(kept, " ", -1);
  return secrets_mask_patterns(kept_words);
}
