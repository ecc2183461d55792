#include "viewer/json.h"

#include <string.h>

#include "viewer/text.h"

enum { BATCH_BYTES = 60000 };

struct json json_begin(FILE *stream) {
  return (struct json){g_string_new(NULL), stream, true};
}

static void flush(struct json *json) {
  fwrite(json->text->str, 1, json->text->len, json->stream);
  g_string_truncate(json->text, 0);
}

char *json_end(struct json *json) {
  if (json->stream) {
    g_string_append_c(json->text, '\n');
    flush(json);
  }
  return g_string_free(json->text, json->stream != NULL);
}

static void append_escaped(GString *text, gunichar character) {
  if (character > 0xffff) {
    append_escaped(text, 0xd800 + ((character - 0x10000) >> 10));
    character = 0xdc00 + (character & 0x3ff);
  }
  g_string_append_printf(text, "\\u%04x", character);
}

void json_append_quoted(GString *text, const char *untrusted) {
  g_string_append_c(text, '"');
  for (const char *at = untrusted;;) {
    const char *plain = at;
    while (*at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\') at++;
    g_string_append_len(text, plain, at - plain);
    if (!*at) break;
    gunichar character = g_utf8_get_char_validated(at, -1);
    bool valid = g_unichar_validate(character);
    if (character == '"' || character == '\\') g_string_append_c(text, '\\');
    if (!valid || text_is_harmless(character))
      g_string_append_unichar(text, valid ? character : 0xfffd);
    else
      append_escaped(text, character);
    at = valid ? g_utf8_next_char(at) : at + 1;
  }
  g_string_append_c(text, '"');
}

char *json_put_digits(char *at, uint64_t value) {
  char digits[20], *end = digits + 20, *first = end;
  do *--first = (char)('0' + value % 10);
  while (value /= 10);
  while (first < end) *at++ = *first++;
  return at;
}

static void begin_value(struct json *json, const char *key) {
  if (json->stream && json->text->len > BATCH_BYTES) flush(json);
  if (!json->first) g_string_append_c(json->text, ',');
  json->first = false;
  if (!key) return;
  json_append_quoted(json->text, key);
  g_string_append_c(json->text, ':');
}

void json_open(struct json *json, const char *key, char bracket) {
  begin_value(json, key);
  g_string_append_c(json->text, bracket);
  json->first = true;
}

void json_open_line(struct json *json) {
  begin_value(json, NULL);
  g_string_append(json->text, "\n{");
  json->first = true;
}

void json_close(struct json *json, char bracket) {
  g_string_append_c(json->text, bracket);
  json->first = false;
}

void json_raw(struct json *json, const char *key, const char *value) {
  begin_value(json, key);
  g_string_append(json->text, value);
}

void json_text(struct json *json, const char *key, const char *untrusted) {
  json_raw(json, key, untrusted ? "" : "null");
  if (untrusted) json_append_quoted(json->text, untrusted);
}

void json_flag(struct json *json, const char *key, bool value) {
  json_raw(json, key, value ? "true" : "false");
}

void json_whole(struct json *json, const char *key, int64_t value) {
  char digits[24] = "-";
  *json_put_digits(digits + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value) = '\0';
  json_raw(json, key, digits);
}

void json_measure(struct json *json, const char *key, int64_t value) {
  if (value < 0)
    json_raw(json, key, "null");
  else
    json_whole(json, key, value);
}

void json_share(struct json *json, const char *key, double value) {
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  json_raw(json, key, value >= 0 ? g_ascii_formatd(digits, sizeof digits, "%.6g", value) : "null");
}
