// Runs --on-stall's command for each stall, one at a time and off the recorder's thread.
#pragma once

struct stall_hook;

struct stall_hook *stall_hook_new(const char *command);
// Takes over the text, for the command's standard input.
void stall_hook_run(struct stall_hook *hook, char *json);
// Waits for the commands that are due, starting none after half a minute. Accepts NULL.
void stall_hook_free(struct stall_hook *hook);
