// Whose a file of a Python program is: the application's, a package's or Python's own.
#pragma once

#include "collector/runtime/python/object.h"
#include "collector/stack/interpreter.h"

struct python_ownership {
  const struct interpreted_process *process;
  bool settled;
  // The application, where it is installed as a dependency would be: the main module's package, and the one
  // that a server was told to serve.
  const char *main_package, *served_package;
};

// Looks at sys.argv, until that says what the program is.
void python_ownership_learn(struct python_ownership *ownership, struct python_heap *heap);
// Of a source file or an extension module, whatever the program is. This answer can be kept.
struct owner python_ownership_of(const struct python_ownership *ownership, const char *path);
// That answer, put right by what has been learnt so far.
struct owner python_ownership_settle(const struct python_ownership *ownership, struct owner owner);
