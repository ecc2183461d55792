// A trace's files: the database, and the write-ahead log and index that SQLite keeps beside it while it
// grows.
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "trace/error.h"

// Creates a file of mode 0600 that holds `bytes`, never through a link. Returns its absolute path, which the
// caller frees.
char *file_create(const char *path, bool force, const void *bytes, size_t size, GError **error);
void file_remove(const char *path);  // with its companions
bool file_stat_log(const char *path, struct stat *status);

// A writer holds a lock on its log, which the kernel lifts however it ends, and which no copy has. Returns
// the descriptor that holds it, or -1.
int file_lock_log(const char *path);
bool file_log_is_locked(const char *path);
