#include "collector/runtime/node/source_map_json.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define MAX_BYTES (64u << 20)
// Each costs far more in memory than on disk.
#define MAX_VALUES 500000
#define ESCAPE_BYTES 6  // as in \ud83d
// The most that must be seen at once: a pair of escapes.
#define LOOKAHEAD (2 * ESCAPE_BYTES)

// Jansson is fed a piece at a time, so that a large map is never in memory twice.
struct feed {
  const char *text;
  int fd;
  size_t size, offset, values;
  bool quoted;
};

// A map may begin with a byte order mark, and with a line that keeps a browser from running it as a script.
static void blank_prefix(char *piece, size_t size) {
  size_t length = size >= 3 && memcmp(piece, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
  if (size - length >= 4 && memcmp(piece + length, ")]}'", 4) == 0)
    while (length < size && piece[length] != '\n' && (piece[length] != '{')) length++;
  memset(piece, ' ', length);
}

// `digits` are those that may follow the "d": 8 to b in a pair's first half, c to f in its second.
static bool is_surrogate(const char *at, size_t left, const char *digits) {
  return left >= ESCAPE_BYTES && at[0] == '\\' && at[1] == 'u' && g_ascii_tolower(at[2]) == 'd' && at[3] &&
         strchr(digits, g_ascii_tolower(at[3]));
}

// JavaScript's strings may hold half of a surrogate pair and its sources any byte, both of which Jansson
// refuses. Replaces such a character, and returns its length.
static size_t mend_character(char *at, size_t left) {
  if (*at != '\\') {
    if ((int32_t)g_utf8_get_char_validated(at, (gssize)left) > 0) return (size_t)(g_utf8_next_char(at) - at);
    *at = '?';
    return 1;
  }
  if (is_surrogate(at, left, "89ab") && is_surrogate(at + ESCAPE_BYTES, left - ESCAPE_BYTES, "cdef"))
    return 2 * ESCAPE_BYTES;
  if (!is_surrogate(at, left, "89abcdef")) return MIN(left, 2);
  memcpy(at + 2, (char[]){'f', 'f', 'f', 'd'}, 4);
  return ESCAPE_BYTES;
}

static size_t feed_piece(void *buffer, size_t size, void *data) {
  struct feed *feed = data;
  char *piece = buffer;
  size = MIN(size, feed->size - feed->offset);
  if (feed->text)
    memcpy(piece, feed->text + feed->offset, size);
  else if (pread(feed->fd, piece, size, (off_t)feed->offset) != (ssize_t)size)
    return (size_t)-1;
  if (feed->offset == 0) blank_prefix(piece, size);
  size_t at = 0, end = feed->offset + size == feed->size ? size : size - LOOKAHEAD;
  while (at < end) {
    char byte = piece[at];
    feed->quoted ^= byte == '"';
    feed->values += !feed->quoted && (byte == ',' || byte == '[' || byte == '{');
    at += byte == '\\' || byte & 0x80 ? mend_character(piece + at, size - at) : 1;
  }
  feed->offset += at;
  return feed->values > MAX_VALUES ? (size_t)-1 : at;
}

json_t *source_map_json_load(const char *text, int fd, size_t size, const char **problem) {
  struct feed feed = {.text = text, .fd = fd, .size = size};
  json_t *json = size > MAX_BYTES ? NULL : json_load_callback(feed_piece, &feed, JSON_ALLOW_NUL, NULL);
  if (!json)
    *problem = size > MAX_BYTES           ? "it is larger than 64 MB"
               : feed.values > MAX_VALUES ? "it holds more than 500,000 values"
                                          : "it is not whole JSON";
  return json;
}
