// Answers the greetings of the launched command and its descendants: takes each one's ring, and tells it
// which calls to redirect. The socket is an abstract one, so it leaves no file behind.
#pragma once

#include "collector/record/roster.h"

struct greeter;

struct greeter *greeter_open(struct roster *roster, GError **error);
void greeter_close(struct greeter *greeter);
// For the programs' environment.
const char *greeter_name(const struct greeter *greeter);
// Readable when greeter_serve has something to do.
int greeter_fd(const struct greeter *greeter);
void greeter_serve(struct greeter *greeter);
