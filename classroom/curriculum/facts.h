// Fills an explanation in from a run, so that its figures and order are that run's own.
#pragma once

#include "classroom/playback/playback.h"

// Replaces each {fact} or {fact argument} of those in facts.c. One that the run does not show becomes
// "(not measured)". Then [if A=B|this|that] becomes `this` where A and B read the same, or else `that`. The
// caller frees the result.
char *facts_fill(const char *template, const struct playback *playback);
