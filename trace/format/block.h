// Rows of integers, packed column by column so that a reader unpacks only the columns that it needs.
// docs/trace-format.md gives the bytes.
#pragma once

#include <zstd.h>

#include "trace/format/varint.h"

enum { BLOCK_ROWS = 4096, BLOCK_COLUMNS = 32 };

// Every row begins with the time that it spans.
enum { ROW_START, ROW_END, ROW_FIELDS };

// The padding keeps a row's cells out of one another's cache sets.
typedef int64_t block_cells[BLOCK_ROWS + 8];

struct block;

// A kind of row. `predict` replaces the `predicted` columns by how far they are from what the other columns
// suggest, which packs smaller; `restore` undoes that.
struct layout {
  int columns;
  uint32_t predicted;
  void (*predict)(block_cells *columns, size_t count);
  void (*restore)(struct block *block);
};

// A megabyte, of which only what is used is touched. Zeroed is ready for use; block_clear frees its parts.
struct block {
  const struct layout *layout;
  size_t count;
  bool broken;  // some bytes were malformed, and the columns that they held read as zero
  uint32_t unpacked;
  bool restored;
  struct input packed[BLOCK_COLUMNS];
  bool hasty;  // set it to pack without compressing, which is several times faster
  ZSTD_CCtx *compressor;
  ZSTD_DCtx *decompressor;
  block_cells columns[BLOCK_COLUMNS];
};

void block_clear(struct block *block);

// Replaces `bytes` by 1 to BLOCK_ROWS rows, using `scratch` as room to work in.
void block_pack(struct block *scratch, const struct layout *layout, const int64_t *rows, size_t count,
                GByteArray *bytes);

// `bytes` must outlast the reading. False, with no rows, if they are no block of this layout.
bool block_open(struct block *block, const struct layout *layout, const void *bytes, size_t size);
const int64_t *block_column(struct block *block, int column);
void block_row(struct block *block, size_t index, int64_t *row);
size_t block_first_from(struct block *block, int sorted_column, int64_t value);  // the first row not below it
int64_t *block_stored_column(struct block *block, int column);  // for `restore`: as it was packed
