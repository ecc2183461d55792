// An image's debug information, in the image itself or in a separate file inside the process's root. Nothing
// is ever fetched. What is returned lives as long as the image.
#pragma once

#include "collector/proc/image.h"
#include "collector/proc/proc.h"

#define MAX_INLINE_DEPTH 32

struct source_location {
  const char *function;  // perhaps mangled; NULL for the function that the others were inlined into
  const char *folder;    // what a relative file is relative to; may be NULL
  const char *file;
  int line, column;
};

struct debug_info;

// `path` is the image's, as the process sees it. Never NULL.
struct debug_info *debug_info_of(struct image *image, struct proc *proc, const char *path);

// From the separate file's symbols if there is one, or else the image's.
bool debug_info_symbol_at(struct debug_info *info, uint64_t address, struct symbol *symbol);
// Whether this is a program whose main() was compiled with debug information.
bool debug_info_covers_main(struct debug_info *info, struct proc *proc);
// The inlined calls at an address, innermost first, and last the function that holds them. Returns how many.
size_t debug_info_locate(struct debug_info *info, struct proc *proc, uint64_t address,
                         struct source_location locations[MAX_INLINE_DEPTH]);
