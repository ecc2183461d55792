#include "collector/proc/secrets_patterns.h"

#include <glib.h>

#include "collector/proc/secrets.h"

#define SECRET_NAME                                                                                          \
  "[\\w.-]*(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth|authorization|cookie|dsn|\\b(?" \
  ":pin|otp))"
#define VALUE "(?:\"[^\"]*\"|'[^']*'|[^\\s\"']+)"

// What each matches after \K is the secret.
static const char *const patterns[] = {
    // A whole word, which may hold spaces: --password=two words
    "^-*" SECRET_NAME "=\\K.+",
    // Inside a shell command, a title, a query or JSON.
    "(?<![\\w.-])" SECRET_NAME "[\"']?(?:=|:\\s*)(?:(?:bearer|basic)\\s+)?\\K" VALUE,
    "(?<!\\S)--?" SECRET_NAME "\\s+\\K(?!-)" VALUE,
    "\\bbearer\\s+\\K" VALUE,
    // A login in a URL, or in a database's address.
    "://[^/\\s:@]*:\\K(?!\\d+/)\\S+(?=@)",
    "://\\K[^/\\s:@]+(?=@)",
    "(?<![^\\s=])\\w+:\\K[^/\\s]\\S*(?=@(?:tcp|unix)\\()",
    "://[^/\\s]*hooks?\\b[^/\\s]*/\\K\\S+|://\\S*?/(?:web)?hooks?/\\K\\S+",
    "(?<!\\S)(?:-u|--user)[\\s=]+[^\\s:]+:\\K\\S+",
    "\\b(?:mysql\\w*|mariadb\\S*|sshpass|login)\\s(?:.*\\s)?-p\\s?\\K\\S+",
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
    if (g_once_init_enter(&compiled[index])) g_once_init_leave(&compiled[index], compile(patterns[index]));
    char *masked = g_regex_replace_literal(compiled[index], text, -1, 0, SECRETS_MASK, 0, NULL);
    g_free(text);
    text = masked ? masked : g_strdup(SECRETS_MASK);
  }
  return text;
}

char *secrets_mask_patterns(char *const *words) {
  static GRegex *secret_option;
  if (g_once_init_enter(&secret_option)) g_once_init_leave(&secret_option, compile("^--?" SECRET_NAME "$"));
  GString *command = g_string_new(NULL);
  for (size_t index = 0; words[index]; index++) {
    bool is_value =
        index && words[index][0] != '-' && g_regex_match(secret_option, words[index - 1], 0, NULL);
    g_autofree char *word = mask(g_strdup(is_value ? SECRETS_MASK : words[index]), 0, 1);
    g_string_append_printf(command, "%s%s", index ? " " : "", word);
  }
  return mask(g_string_free(command, FALSE), 1, G_N_ELEMENTS(patterns));
}
