// One ELF file. Processes that map the same file share one image, and so the cost of reading it. Addresses
// are the file's own virtual addresses. What is returned lives as long as the image.
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct image;

struct symbol {
  const char *name;  // mangled
  uint64_t address, size;
};

// Takes over the descriptor. NULL unless it is a 64-bit ELF file. Each open needs its close. Should the file
// be cut short later, the lost part reads as zeros.
struct image *image_open(int fd);
void image_close(struct image *image);
// Gives back the memory of the file's pages, which come back by themselves when next read.
void image_drop_pages(struct image *image);

Elf *image_elf(struct image *image);
const GElf_Phdr *image_segments(const struct image *image, size_t *count);
// A descriptor for the file, which the image keeps open.
int image_fd(const struct image *image);
// The bytes at an address, and in *size how many follow in its segment; NULL if the file has none there.
const uint8_t *image_bytes(struct image *image, uint64_t address, size_t *size);
bool image_file_offset(struct image *image, uint64_t address, uint64_t *offset);
// The extent of the function around an address, from .eh_frame, so stripped files have it too.
bool image_function_at(struct image *image, uint64_t address, uint64_t *start, uint64_t *end);

// A defined symbol of .dynsym, through the file's hash table: microseconds, with no index to build.
bool image_exported_symbol(struct image *image, const char *name, struct symbol *symbol);
// The same, and failing that a search of .symtab.
bool image_symbol(struct image *image, const char *name, struct symbol *symbol);
// Calls `visit` for each defined symbol of .dynsym whose name begins with `prefix`.
void image_each_export(struct image *image, const char *prefix,
                       void (*visit)(const struct symbol *symbol, void *context), void *context);
// The function or object that covers an address. The first call builds an index.
bool image_symbol_at(struct image *image, uint64_t address, struct symbol *symbol);
// A C++ or Rust name as people write it, without parameters; any other name as it is. The caller frees it.
char *symbol_demangle(const char *name);

// What another module has worked out about an image, kept under the address of its `destroy` function. `make`
// runs on the first call.
void *image_attachment(struct image *image, void *(*make)(struct image *image, void *context), void *context,
                       void (*destroy)(void *attachment));
