#include "collector/runtime/route.h"

#include <glib.h>
#include <string.h>

#define MAX_SEGMENTS 8
#define MAX_SEGMENT_BYTES 32
#define MAX_WORD_LETTERS 14
#define MAX_CONSONANTS_IN_A_ROW 4
#define MAX_DIGITS_IN_A_WORD 2

// After these, as after any plural, comes somebody's name or a secret, however much it looks like a word.
static const char *const BEFORE_A_VALUE[] = {
    "account",     "activate", "author", "by",      "channel", "code",    "confirm", "customer", "download",
    "email",       "file",     "group",  "hook",    "id",      "invite",  "key",     "member",   "name",
    "org",         "password", "people", "person",  "profile", "project", "repo",    "reset",    "room",
    "secret",      "session",  "share",  "shop",    "slug",    "tag",     "team",    "tenant",   "token",
    "unsubscribe", "user",     "verify", "webhook", NULL};
static const char *const EXTENSIONS[] = {"css", "csv", "html", "ico", "js", "json", "txt", "xml", NULL};

static bool is_version(const char *segment) {
  size_t digits = segment[0] == 'v' ? strspn(segment + 1, G_CSET_DIGITS) : 0;
  return digits > 0 && digits <= MAX_DIGITS_IN_A_WORD && !segment[1 + digits];
}

// Lower-case words that can be pronounced, joined by dashes or underscores, and perhaps a common extension.
static bool is_words(const char *segment) {
  size_t letters = 0, consonants = 0;
  for (const char *at = segment; *at; at++) {
    if (*at == '.') return g_strv_contains(EXTENSIONS, at + 1);
    bool joins = *at == '-' || *at == '_';
    letters = joins ? 0 : letters + 1;
    consonants = joins || strchr("aeiouy", *at) ? 0 : consonants + 1;
    if ((!joins && !g_ascii_islower(*at)) || letters > MAX_WORD_LETTERS ||
        consonants > MAX_CONSONANTS_IN_A_ROW || at - segment >= MAX_SEGMENT_BYTES)
      return false;
  }
  return true;
}

static bool comes_before_a_value(const char *segment) {
  const char *dash = strrchr(segment, '-'), *last_word = dash ? dash + 1 : segment;
  bool plural =
      g_str_has_suffix(segment, "s") && !g_str_has_suffix(segment, "ss") && !g_str_has_suffix(segment, "us");
  return strlen(segment) == 1 || plural || g_strv_contains(BEFORE_A_VALUE, last_word);
}

char *route_from_target(const char *target) {
  g_autofree char *whole = g_strndup(target, strcspn(target, "?#;"));
  const char *path = whole, *host = whole[0] == '/' ? NULL : strstr(whole, "://");
  if (host) path = strchr(host + strlen("://"), '/') ?: "/";
  if (path[0] != '/') return NULL;
  g_auto(GStrv) segments = g_strsplit(path + 1, "/", MAX_SEGMENTS + 1);
  GString *route = g_string_new(segments[0] ? NULL : "/");
  bool value_follows = false;
  for (size_t i = 0; segments[i]; i++) {
    const char *segment = segments[i];
    bool kept = !segment[0] || is_version(segment) || (!value_follows && is_words(segment));
    g_string_append_c(route, '/');
    g_string_append(route, i == MAX_SEGMENTS ? "*" : kept ? segment : ":id");
    // Nothing says what a word means that follows one which was not understood, such as "Users".
    if (segment[0])
      value_follows = kept ? comes_before_a_value(segment) : !value_follows && g_ascii_isalpha(segment[0]);
  }
  return g_string_free(route, false);
}

bool route_segment_is_value(const char *segment) {
  size_t digits = 0, length = strlen(segment);
  for (const char *at = segment; *at; at++) digits += g_ascii_isdigit(*at);
  return length > MAX_SEGMENT_BYTES || digits > MAX_DIGITS_IN_A_WORD || (digits > 0 && digits == length) ||
         strpbrk(segment, "%@;=") != NULL;
}
