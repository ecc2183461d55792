// Says which file the code at an address came from, keeping the process's mappings fresh enough for that.
#pragma once

#include "collector/proc/image.h"
#include "collector/proc/proc.h"

struct place {
  struct image *image;  // NULL for code generated at run time, and for a file that cannot be read
  uint64_t address;     // within the image
  const char *path;     // "" for generated code; lives until the mappings are next read
  bool executable;
  bool generated;
};

struct interpreter;
struct locator;

struct locator *locator_new(struct proc *proc);
void locator_free(struct locator *locator);

// Starts a walk, within which locator_refresh reads the mappings at most once.
void locator_begin(struct locator *locator);
void locator_refresh(struct locator *locator);

// False if nothing is mapped there.
bool locator_find(struct locator *locator, uint64_t address, struct place *place);
// The same for an address that should be code, so that a miss is reason to refresh.
bool locator_find_code(struct locator *locator, uint64_t address, struct place *place);

// Looks for this interpreter's file from now on; NULL for none.
void locator_set_interpreter(struct locator *locator, const struct interpreter *interpreter);
// The image that holds it, or NULL. The second gives it only if it generates code.
struct image *locator_interpreter(struct locator *locator);
struct image *locator_compiler(struct locator *locator);
const char *locator_interpreter_path(struct locator *locator);
// What is added to an address in that image to give the one in the process.
uint64_t locator_interpreter_bias(struct locator *locator);

// Gives back the pages read from the process's images.
void locator_drop_pages(struct locator *locator);
