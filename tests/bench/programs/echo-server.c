// Echoes each read as the body of an HTTP response, on a free port that it writes to the file "port".
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void lend_buffer(uv_handle_t *handle, size_t wanted, uv_buf_t *buffer) {
  static char space[4096];
  *buffer = uv_buf_init(space, sizeof space);
}

static void on_read(uv_stream_t *connection, ssize_t size, const uv_buf_t *request) {
  char head[64];
  if (size < 0) uv_close((uv_handle_t *)connection, (uv_close_cb)free);
  if (size <= 0) return;
  int head_size = snprintf(head, sizeof head, "HTTP/1.1 200 OK\r\nContent-Length: %zd\r\n\r\n", size);
  uv_try_write(connection, (uv_buf_t[]){uv_buf_init(head, head_size), uv_buf_init(request->base, size)}, 2);
}

static void on_connection(uv_stream_t *server, int status) {
  uv_tcp_t *connection = malloc(sizeof *connection);
  uv_tcp_init(server->loop, connection);
  uv_accept(server, (uv_stream_t *)connection);
  uv_read_start((uv_stream_t *)connection, lend_buffer, on_read);
}

int main(void) {
  static uv_tcp_t server;
  struct sockaddr_in address;
  signal(SIGPIPE, SIG_IGN);
  uv_ip4_addr("127.0.0.1", 0, &address);
  uv_tcp_init(uv_default_loop(), &server);
  if (uv_tcp_bind(&server, (struct sockaddr *)&address, 0) ||
      uv_listen((uv_stream_t *)&server, 8192, on_connection))
    return 1;
  uv_tcp_getsockname(&server, (struct sockaddr *)&address, &(int){sizeof address});
  FILE *port = fopen("port", "w");
  fprintf(port, "%d", ntohs(address.sin_port));
  fclose(port);
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
