// A script's own question and answer: comments that begin with "Question:" and "Answer:".
#pragma once

#include "classroom/playback/playback.h"

// The text from `heading` to the end of that comment, or to the other heading; NULL if there is none. With
// `hide`, those lines of the listing become blank. The caller frees the text.
char *quiz_take(struct listing *listing, const char *heading, bool hide);
