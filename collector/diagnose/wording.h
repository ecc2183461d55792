// Puts what was judged and blamed into words. The caller frees each result, which may be NULL.
#pragma once

#include "collector/diagnose/blame.h"

// Such as "readFileSync: read on /srv/prices", or "createPublicKey, in jsonwebtoken".
char *wording_deed(const struct deed *deed, bool with_package);
// For how much of the time it had no CPU, and why; NULL if that was little.
char *wording_starvation(const struct evidence *evidence);
char *wording_advice(const struct rulebook *rulebook, const struct circumstances *circumstances,
                     bool throttled);
// Adds a clause to a detail, and frees it. NULL adds nothing.
void wording_append(char **detail, const char *separator, char *clause);
char *wording_advice_on_ended_stream(void);
