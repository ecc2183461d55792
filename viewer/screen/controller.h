// Runs the viewer apart from any terminal: it hands keys to the current view, and draws frames.
#pragma once

#include "viewer/screen/screen.h"
#include "viewer/screen/terminal/terminal.h"

struct controller;

// Borrows the options.
struct controller *controller_open(const struct screen_options *options, GError **error);
void controller_close(struct controller *controller);
// A frame must be drawn before the first key.
struct terminal_client controller_client(struct controller *controller);
