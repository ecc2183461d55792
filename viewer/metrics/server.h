// Serves a growing trace to Prometheus, from a thread of its own.
#pragma once

#include "trace/error.h"

struct metrics_server;

// `listen` is "9464", "0.0.0.0:9464" or "[::1]:9464": loopback unless it has an address, and any free port
// for 0. The trace need not exist yet, so a bad address can be refused before anything is launched.
struct metrics_server *metrics_server_start(const char *trace_path, const char *listen, GError **error);
const char *metrics_server_url(const struct metrics_server *server);  // "http://127.0.0.1:9464/metrics"
void metrics_server_stop(struct metrics_server *server);              // accepts NULL
