// Lines for standard error that never hold up whoever says them, and whose loss kills nobody. A thread writes
// them, and those that find too many waiting, as after Ctrl-S, are dropped and counted.
#pragma once

#include <glib.h>

// Call it with every signal blocked, so that its thread takes none.
void messages_start(void);
// Prints "loopscope: ", the text and a newline. Any thread may call it.
G_GNUC_PRINTF(1, 2) void messages_say(const char *format, ...);
// Waits for the lines that are left, for as long as somebody reads them.
void messages_finish(void);
