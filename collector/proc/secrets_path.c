// Programs put URLs, logins and tokens where a path or a host name belongs, by mistake or as a cache's key.
#include <glib.h>

#include "collector/proc/secrets.h"

enum {
  SHORTEST_TOKEN = 16,
  LONGEST_WORD_WITH_DIGITS = 19,
  LONGEST_WORD = 31,
  TOKEN_DIGIT_CHANGES = 4,
  LETTERS_PER_HUMP = 5,
  LONGEST_SCHEME = 16,
};

static bool is_token_character(char character) {
  return g_ascii_isalnum(character) || character == '-' || character == '_' || character == '+';
}

// Names are made of words, where a token changes between digits, capitals and small letters all the time.
static bool is_token(const char *text, size_t length) {
  if (length < SHORTEST_TOKEN) return false;
  size_t digit_changes = 0, humps = 0, word = 0;
  bool word_has_digit = false;
  for (size_t index = 0; index < length; index++) {
    char character = text[index];
    word = g_ascii_isalnum(character) ? word + 1 : 0;
    word_has_digit = word && (word_has_digit || g_ascii_isdigit(character));
    if (word > (word_has_digit ? LONGEST_WORD_WITH_DIGITS : LONGEST_WORD)) return true;
    if (word < 2) continue;
    digit_changes += g_ascii_isdigit(character) != g_ascii_isdigit(text[index - 1]);
    humps += g_ascii_isupper(character) && g_ascii_islower(text[index - 1]);
  }
  return digit_changes >= TOKEN_DIGIT_CHANGES || humps * LETTERS_PER_HUMP >= length;
}

// As in "@scope", "pg@8.11.3" and "logo@2x.png", but not "TOKEN@host" or "TOKEN@10.0.0.7".
static bool is_plain_at_sign(const char *name, const char *at) {
  int dots = 0;
  for (const char *next = at + 1; g_ascii_isdigit(*next) || *next == '.'; next++) dots += *next == '.';
  return at == name || (g_ascii_isdigit(at[1]) && (dots == 2 || at[2] == 'x'));
}

// The first character of one name in a path that a plain name would not have, or its end.
static const char *skip_plain(const char *name) {
  const char *at = name;
  for (; *at && *at != '/'; at++) {
    bool starts_word = at == name || at[-1] == ' ';
    bool plain = *at == ':' ? at > name && g_ascii_isdigit(at[-1]) && g_ascii_isdigit(at[1])  // a time of day
                 : *at == '@' ? is_plain_at_sign(name, at)
                 : *at == '-' ? !starts_word || at[1] == ' '
                              : !g_ascii_iscntrl(*at) && !strchr("=?&;\"{}<>|\\%`", *at);
    if (!plain) break;
  }
  return at;
}

static void append_without_tokens(GString *kept, const char *text, const char *end) {
  while (text < end) {
    const char *after = text + 1;
    while (after < end && is_token_character(*after) == is_token_character(*text)) after++;
    if (is_token_character(*text) && is_token(text, (size_t)(after - text)))
      g_string_append(kept, SECRETS_MASK);
    else
      g_string_append_len(kept, text, after - text);
    text = after;
  }
}

char *secrets_masked_path(const char *path) {
  if (strchr(path, ':') && g_hostname_is_ip_address(path)) return g_strdup(path);
  GString *kept = g_string_sized_new(strlen(path));
  for (const char *name = path, *end;; name = end + 1) {
    end = skip_plain(name);
    bool plain = !*end || *end == '/';
    bool is_scheme = end[0] == ':' && end[1] == '/' && end - name <= LONGEST_SCHEME;
    if (plain || is_scheme || *end == '?') append_without_tokens(kept, name, end);
    // A password may hold a slash, so nothing that follows is safe.
    if (!plain)
      g_string_append(kept, is_scheme ? "://" SECRETS_MASK : *end == '?' ? "?" SECRETS_MASK : SECRETS_MASK);
    if (*end != '/') return g_string_free(kept, FALSE);
    g_string_append_c(kept, '/');
  }
}
