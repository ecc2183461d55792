#include "viewer/metrics/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "viewer/metrics/exposition.h"
#include "viewer/text.h"

enum { MOST_CONNECTIONS = 64, IDLE_TIMEOUT_S = 30 };

struct metrics_server {
  struct MHD_Daemon *daemon;
  char *trace_path, *url;
  struct exposition *exposition;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *body) {
  struct MHD_Response *response =
      MHD_create_response_from_buffer(strlen(body), (void *)body, MHD_RESPMEM_MUST_COPY);
  if (!response) return MHD_NO;
  MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
  MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
  enum MHD_Result result = MHD_queue_response(connection, status, response);
  MHD_destroy_response(response);
  return result;
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload, size_t *upload_size,
                             void **request) {
  (void)version, (void)upload, (void)upload_size, (void)request;
  struct metrics_server *server = context;
  if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD"))
    return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
  if (!g_str_equal(path, "/metrics"))
    return respond(connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");
  struct trace *trace = trace_open(server->trace_path, NULL);
  g_autofree char *text = trace ? exposition_render(server->exposition, trace) : NULL;
  trace_close(trace);
  if (!text) return respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The trace cannot be read.\n");
  return respond(connection, MHD_HTTP_OK, text);
}

// Only numeric addresses, so that no name server decides who can reach us.
static struct addrinfo *resolve(const char *listen) {
  g_autofree char *text = g_strstrip(g_ascii_strdown(listen, -1));
  char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
  const char *host = text;
  if (colon) *colon = '\0';
  if (!colon || !*host || g_str_equal(host, "localhost")) {
    host = "127.0.0.1";
  } else if (*host == '[' && colon[-1] == ']') {
    host++;
    colon[-1] = '\0';
  } else if (strchr(host, ':') || !g_hostname_is_ip_address(host)) {
    return NULL;
  }
  struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *address;
  if (!g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL)) return NULL;
  return getaddrinfo(host, port, &hints, &address) == 0 ? address : NULL;
}

static int open_socket(const char *text, GError **error) {
  g_autofree char *shown = text_safe(text);
  struct addrinfo *address = resolve(text);
  if (!address) {
    (void)fail_usage(error, "cannot listen on '%s'; write a port such as 9464, or 0.0.0.0:9464 or [::1]:9464",
                     shown);
    return -1;
  }
  int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0 || setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
      bind(descriptor, address->ai_addr, address->ai_addrlen) != 0 ||
      listen(descriptor, MOST_CONNECTIONS) != 0) {
    (void)fail(error, "cannot listen on %s: %s; choose another port or address", shown, g_strerror(errno));
    if (descriptor >= 0) close(descriptor);
    descriptor = -1;
  }
  freeaddrinfo(address);
  return descriptor;
}

static char *url_of(int descriptor) {
  struct sockaddr_storage address;
  socklen_t size = sizeof address;
  char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
  if (getsockname(descriptor, (struct sockaddr *)&address, &size) == 0)
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
  bool bracketed = strchr(host, ':');
  return g_strdup_printf("http://%s%s%s:%s/metrics", bracketed ? "[" : "", host, bracketed ? "]" : "", port);
}

struct metrics_server *metrics_server_start(const char *trace_path, const char *listen, GError **error) {
  int descriptor = open_socket(listen, error);
  if (descriptor < 0) return NULL;
  struct metrics_server *server = g_new(struct metrics_server, 1);
  *server = (struct metrics_server){NULL, g_canonicalize_filename(trace_path, NULL), url_of(descriptor),
                                    exposition_new()};
  // The thread inherits this mask, which leaves every signal to the rest of the program.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  server->daemon =
      MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, serve, server, MHD_OPTION_LISTEN_SOCKET,
                       descriptor, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                       MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (server->daemon) return server;
  (void)fail(error, "cannot serve %s: %s", server->url, g_strerror(errno));
  metrics_server_stop(server);
  return NULL;
}

const char *metrics_server_url(const struct metrics_server *server) {
  return server->url;
}

void metrics_server_stop(struct metrics_server *server) {
  if (!server) return;
  if (server->daemon) MHD_stop_daemon(server->daemon);
  exposition_free(server->exposition);
  g_free(server->trace_path);
  g_free(server->url);
  g_free(server);
}
