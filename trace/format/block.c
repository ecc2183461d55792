#include "trace/format/block.h"

#include <string.h>

enum { FEWEST_TO_COMPRESS = 48, COMPRESSION_LEVEL = 1 };

void block_clear(struct block *block) {
  ZSTD_freeCCtx(block->compressor);
  ZSTD_freeDCtx(block->decompressor);
}

// A plane that zstd barely shrinks is kept as it is, since that reads several times faster.
static void pack_plane(struct block *scratch, const uint8_t *plane, size_t count, GByteArray *bytes) {
  uint8_t compressed[ZSTD_COMPRESSBOUND(BLOCK_ROWS)];
  size_t size = count;
  if (count >= FEWEST_TO_COMPRESS && !scratch->hasty) {
    if (!scratch->compressor) scratch->compressor = ZSTD_createCCtx();
    size = ZSTD_compressCCtx(scratch->compressor, compressed, sizeof compressed, plane, count,
                             COMPRESSION_LEVEL);
  }
  bool plain = ZSTD_isError(size) || size >= count - count / 8;
  varint_put(bytes, (int64_t)(plain ? count : size));
  g_byte_array_append(bytes, plain ? plane : compressed, (guint)(plain ? count : size));
}

// The first value stands apart, because a predicted column has nothing to predict it from.
static void pack_column(struct block *scratch, const int64_t *values, size_t count, GByteArray *bytes) {
  varint_put(bytes, *values++);
  if (--count == 0) return;
  int64_t least = values[0], most = values[0];
  for (size_t i = 1; i < count; i++) {
    least = MIN(least, values[i]);
    most = MAX(most, values[i]);
  }
  int planes = most == least ? 0 : 8 - __builtin_clzll((uint64_t)most - (uint64_t)least) / 8;
  varint_put(bytes, least);
  varint_put(bytes, planes);
  for (int shift = 0; shift < planes * 8; shift += 8) {
    uint8_t plane[BLOCK_ROWS];
    for (size_t i = 0; i < count; i++) plane[i] = (uint8_t)(((uint64_t)values[i] - (uint64_t)least) >> shift);
    pack_plane(scratch, plane, count, bytes);
  }
}

void block_pack(struct block *scratch, const struct layout *layout, const int64_t *rows, size_t count,
                GByteArray *bytes) {
  for (size_t i = 0; i < count; i++)
    for (int column = 0; column < layout->columns; column++) scratch->columns[column][i] = *rows++;
  if (layout->predict) layout->predict(scratch->columns, count);
  g_byte_array_set_size(bytes, 0);
  varint_put(bytes, (int64_t)count);
  for (int column = 0; column < layout->columns; column++)
    pack_column(scratch, scratch->columns[column], count, bytes);
}

static struct input take_plane(struct input *input) {
  int64_t size = varint_take(input);
  if (size < 0 || (uint64_t)size > input->left) {
    input->broken = true;
    size = 0;
  }
  struct input plane = {.at = input->at, .left = (size_t)size};
  input->at += size;
  input->left -= (size_t)size;
  return plane;
}

static void skip_column(struct input *input, int64_t count) {
  varint_take(input);
  if (count == 1) return;
  varint_take(input);
  int64_t planes = varint_take(input);
  if (planes < 0 || planes > 8) input->broken = true;
  while (!input->broken && planes-- > 0) take_plane(input);
}

bool block_open(struct block *block, const struct layout *layout, const void *bytes, size_t size) {
  struct input input = {.at = bytes, .left = size};
  int64_t count = varint_take(&input);
  if (count < 1 || count > BLOCK_ROWS) input.broken = true;
  for (int column = 0; column < layout->columns && !input.broken; column++) {
    block->packed[column] = input;
    skip_column(&input, count);
  }
  block->layout = layout;
  block->broken = input.broken || input.left > 0;
  block->count = block->broken ? 0 : (size_t)count;
  block->unpacked = block->broken ? UINT32_MAX : 0;
  block->restored = block->broken;
  return !block->broken;
}

static bool unpack_plane(struct block *block, struct input packed, uint8_t *plane, size_t count) {
  if (packed.left == count) {
    memcpy(plane, packed.at, count);
    return true;
  }
  if (!block->decompressor) block->decompressor = ZSTD_createDCtx();
  return ZSTD_decompressDCtx(block->decompressor, plane, count, packed.at, packed.left) == count;
}

static bool unpack_column(struct block *block, struct input input, int64_t *restrict values) {
  *values++ = varint_take(&input);
  size_t count = block->count - 1;
  if (count == 0) return true;
  int64_t least = varint_take(&input), planes = varint_take(&input);
  for (size_t i = 0; i < count; i++) values[i] = least;
  for (int shift = 0; shift < planes * 8; shift += 8) {
    uint8_t plane[BLOCK_ROWS];
    if (!unpack_plane(block, take_plane(&input), plane, count)) return false;
    for (size_t i = 0; i < count; i++)
      values[i] = (int64_t)((uint64_t)values[i] + ((uint64_t)plane[i] << shift));
  }
  return true;
}

int64_t *block_stored_column(struct block *block, int column) {
  int64_t *values = block->columns[column];
  if (block->unpacked & 1U << column) return values;
  block->unpacked |= 1U << column;
  if (!unpack_column(block, block->packed[column], values)) {
    memset(values, 0, block->count * sizeof *values);
    block->broken = true;
  }
  return values;
}

const int64_t *block_column(struct block *block, int column) {
  if (!block->restored && block->layout->predicted & 1U << column) {
    block->restored = true;
    block->layout->restore(block);
  }
  return block_stored_column(block, column);
}

void block_row(struct block *block, size_t index, int64_t *row) {
  int columns = block->layout->columns;
  if (!block->restored || block->unpacked != (1U << columns) - 1)
    for (int column = 0; column < columns; column++) block_column(block, column);
  for (int column = 0; column < columns; column++) row[column] = block->columns[column][index];
}

size_t block_first_from(struct block *block, int sorted_column, int64_t value) {
  const int64_t *values = block_column(block, sorted_column);
  size_t low = 0, high = block->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (values[middle] < value)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}
