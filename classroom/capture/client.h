// Drives a script that is a server: runs a command once the script listens, and ends the script after it.
#pragma once

#include "trace/error.h"

struct client;

// `folder` is where the script's preload logs. The command gets the script's port in $PORT.
struct client *client_start(char *const *command, const char *folder);
// Ends what is left of the command and frees the client. Returns what the command printed, and a line on what
// went wrong, which the caller frees; *stopped says whether it was the client that ended the script.
char *client_finish(struct client *client, bool *stopped);
