// The passes that carry the members' events into the trace, and the commits that show it to readers.
#pragma once

#include "collector/record/follow.h"

// One pass over every member, though idle ones only if a commit is due. `follow` is NULL for a launched
// command. Returns when the next is due.
int64_t pass_run(struct roster *roster, struct follow *follow);
bool pass_commit(struct roster *roster, GError **error);
// Brings the recording's own figures up to date, and passes on the news of episodes that are committed.
void pass_update_recording(struct roster *roster);
void pass_tell_news(struct roster *roster);
