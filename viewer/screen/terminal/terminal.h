// Runs a full-screen program on a libuv loop: it draws on a canvas, and is told of keys and the mouse. The
// terminal is restored however that ends, a crash and Ctrl-Z included. NO_COLOR turns colours off.
#pragma once

#include "trace/error.h"
#include "viewer/screen/terminal/canvas.h"

enum mouse_kind { MOUSE_CLICK, MOUSE_WHEEL_UP, MOUSE_WHEEL_DOWN };

struct mouse {
  enum mouse_kind kind;
  int x, y;
};

struct terminal_client {
  void *data;
  // Draws everything on a blank canvas, at the start and after input or a resize. Returns the milliseconds
  // after which to draw again, or 0 to sleep until there is input.
  unsigned (*draw)(void *data, struct canvas *canvas);
  // Both return false to quit. Keys are as in keys.h; Ctrl-C, Ctrl-L and Ctrl-Z never arrive.
  bool (*key)(void *data, int key);
  bool (*mouse)(void *data, struct mouse mouse);  // may be NULL
};

// Fails when there is no usable terminal, with `remedy` as what to do about it.
bool terminal_check(const char *remedy, GError **error);

// Returns when the client quits, or on Ctrl-C, SIGINT, SIGTERM or SIGHUP.
bool terminal_run(const struct terminal_client *client, GError **error);
