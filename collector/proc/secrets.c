#include "collector/proc/secrets.h"

#include <glib.h>
#include <stdbool.h>

#define MASK "***"
#define SECRET_NAME \
  "[\\w.-]*(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth|authorization|cookie|dsn)"
#define VALUE "(?:\"[^\"]*\"|'[^']*'|[^\\s\"']+)"

// What each matches after \K is the secret.
static const char *const patterns[] = {
    // A whole word, which may hold spaces: --password=two words
    "^-*" SECRET_NAME "=\\K.+",
    // Inside a shell command, a title, a query or JSON.
    "(?<![\\w.-])" SECRET_NAME "[\"']?(?:=|:\\s*)(?:(?:bearer|basic)\\s+)?\\K" VALUE,
    "(?<!\\S)--?" SECRET_NAME "\\s+\\K(?!-)" VALUE,
    "\\bbearer\\s+\\K" VALUE,
    "://[^/\\s:@]*:\\K[^/\\s]+(?=@)",
    "(?<!\\S)(?:-u|--user)[\\s=]+[^\\s:]+:\\K\\S+",
    "\\b(?:mysql\\w*|mariadb\\S*|sshpass)\\s(?:.*\\s)?-p\\s?\\K\\S+",
    "\\bredis-cli\\s(?:.*\\s)?-a\\s+\\K\\S+",
    // Tokens that say what they are.
    "(?-i)\\b(?:eyJ[\\w-]{8,}\\.[\\w.-]+|(?:gh[pousr]|github_pat|npm|[sr]k_live|[sr]k_test)_\\w{16,}|(?:sk|"
    "xox[a-z]|glpat)-[\\w-]{16,}|AKIA[0-9A-Z]{16})",
};

static GRegex *compile(const char *pattern) {
  // Bytes, as a command line need not be UTF-8.
  return g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
}

static char *mask(char *text, size_t first, size_t end) {
  static GRegex *compiled[G_N_ELEMENTS(patterns)];
  for (size_t index = first; index < end; index++) {
    if (!compiled[index]) compiled[index] = compile(patterns[index]);
    char *masked = g_regex_replace_literal(compiled[index], text, -1, 0, MASK, 0, NULL);
    g_free(text);
    text = masked ? masked : g_strdup(MASK);
  }
  return text;
}

char *secrets_masked_command(char *const *words) {
  static GRegex *secret_option;
  if (!secret_option) secret_option = compile("^--?" SECRET_NAME "$");
  GString *command = g_string_new(NULL);
  for (size_t index = 0; words[index]; index++) {
    bool is_value =
        index && words[index][0] != '-' && g_regex_match(secret_option, words[index - 1], 0, NULL);
    g_autofree char *word = mask(g_strdup(is_value ? MASK : words[index]), 0, 1);
    g_string_append_printf(command, "%s%s", index ? " " : "", word);
  }
  return mask(g_string_free(command, FALSE), 1, G_N_ELEMENTS(patterns));
}
