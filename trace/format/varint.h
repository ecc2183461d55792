// Integers of 1 to 10 bytes: seven bits at a time, lowest first, with the sign in the lowest bit.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

static inline void varint_put(GByteArray *bytes, int64_t value) {
  uint8_t packed[10];
  unsigned size = 0;
  uint64_t rest = (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
  for (; rest >= 0x80; rest >>= 7) packed[size++] = (uint8_t)(rest | 0x80);
  packed[size++] = (uint8_t)rest;
  g_byte_array_append(bytes, packed, size);
}

struct input {
  const uint8_t *at;
  size_t left;
  bool broken;  // a read ran past the end, or found nonsense
};

static inline int64_t varint_take(struct input *input) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && input->left > 0; shift += 7) {
    uint8_t byte = *input->at++;
    input->left--;
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return (int64_t)(value >> 1 ^ -(value & 1));
  }
  input->broken = true;
  return 0;
}
