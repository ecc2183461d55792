// One sitting at the viewer, apart from any terminal: it takes keys and draws frames.
#pragma once

#include "viewer/screen/screen.h"
#include "viewer/screen/terminal/terminal.h"

struct session;

// Borrows the options.
struct session *session_open(const struct screen_options *options, GError **error);
void session_close(struct session *session);
// A frame must be drawn before the first key.
struct terminal_client session_client(struct session *session);
