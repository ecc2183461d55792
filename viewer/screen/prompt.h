// The line on which the user types a search, a time or a file name.
#pragma once

#include "viewer/screen/viewer.h"

struct prompt {
  int action;  // the one that opened it, or 0 while it is closed
  GString *text;
};

void prompt_open(struct prompt *prompt, const struct viewer *viewer, int action);
// Takes a key. Returns the prompt's action when Enter closes it, and otherwise 0.
int prompt_key(struct prompt *prompt, int key);
void prompt_draw(const struct prompt *prompt, struct pen pen);

// What the answers do. Both tell the user how it went.
void prompt_go(struct viewer *viewer, const char *time);
void prompt_save(struct viewer *viewer, const char *name);
