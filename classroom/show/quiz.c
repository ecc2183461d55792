#include "classroom/show/quiz.h"

#include <string.h>

// The words of a line that is all comment, or NULL. *in_block says whether a /* is open. The caller frees
// them.
static char *comment_of(const char *line, bool *in_block) {
  while (g_ascii_isspace(*line)) line++;
  bool slashes = !*in_block && g_str_has_prefix(line, "//");
  if (!slashes && !*in_block && !g_str_has_prefix(line, "/*")) return NULL;
  const char *end = slashes ? NULL : strstr(line, "*/");
  *in_block = !slashes && !end;
  size_t length = end ? (size_t)(end - line) : strlen(line), marks = MIN(strspn(line, "/*"), length);
  return g_strstrip(g_strndup(line + marks, length - marks));
}

static bool begins_with(const char *words, const char *heading) {
  return g_ascii_strncasecmp(words, heading, strlen(heading)) == 0;
}

char *quiz_take(struct listing *listing, const char *heading, bool hide) {
  GString *text = NULL;
  bool in_block = false;
  for (int i = 0; i < listing->count; i++) {
    g_autofree char *words = comment_of(listing->lines[i], &in_block);
    if (text && (!words || begins_with(words, "Question:") || begins_with(words, "Answer:"))) break;
    if (text && *words)
      g_string_append_printf(text, "%s%s", text->len && text->str[text->len - 1] != '\n' ? " " : "", words);
    else if (text)
      g_string_append(text, "\n\n");
    else if (words && begins_with(words, heading))
      text = g_string_new(words + strlen(heading));
    if (text && hide) *listing->lines[i] = '\0';
  }
  return text ? g_strstrip(g_string_free(text, false)) : NULL;
}
