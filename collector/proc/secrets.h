// Keeps passwords and tokens out of a trace. A secret can look like anything, so only what is known to be
// harmless is kept, and the rest becomes "***". The caller frees what these return.
#pragma once

#include <stdbool.h>

#define SECRETS_MASK "***"

// The words of a command, which end in NULL, joined by spaces. It keeps the program, a subcommand, the
// script, option names and short numbers, also inside what a shell is given to run.
char *secrets_masked_command(char *const *words);

// For --keep-arguments: from now on commands keep all their words, less what looks like a secret. It holds
// for the whole process, so that no reader of a command line can be left out. Call it before any thread
// starts.
void secrets_keep_arguments(void);

// A file's path or a host's name, as a program gave it. It keeps plain names, but no URL, login, query or
// token. It takes one pass over the text, so it can be called for each piece of work.
char *secrets_masked_path(const char *path);
