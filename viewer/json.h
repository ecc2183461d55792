// Writes JSON as it goes, in bounded memory. Its text is valid UTF-8, and safe to show in a terminal.
#pragma once

#include <glib.h>
#include <stdio.h>

#include "trace/model.h"

struct json {
  GString *text;
  FILE *stream;  // NULL keeps it all in `text`
  bool first;    // nothing has been put in the innermost object or array yet
};

struct json json_begin(FILE *stream);
char *json_end(struct json *json);  // without a stream, returns the text, which the caller frees

// `key` is NULL in an array and at the top.
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
void json_open_line(struct json *json);  // an object in an array, on a line of its own
void json_raw(struct json *json, const char *key, const char *value);
void json_text(struct json *json, const char *key, const char *untrusted);  // NULL is null
void json_flag(struct json *json, const char *key, bool value);
void json_whole(struct json *json, const char *key, int64_t value);
void json_measure(struct json *json, const char *key, int64_t value);  // UNMEASURED is null
void json_share(struct json *json, const char *key, double value);     // likewise

void json_append_quoted(GString *text, const char *untrusted);
// Writes the digits of `value` at `at`, and returns where they end.
char *json_put_digits(char *at, uint64_t value);
