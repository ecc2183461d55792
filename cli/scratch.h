// A private folder for files that are not kept. Under sudo it is the invoking user's.
#pragma once

#include "trace/error.h"

// The caller frees the name.
char *scratch_folder_new(GError **error);
// Removes it with all that it holds. Accepts NULL.
void scratch_folder_remove(const char *folder);
