// A small libuv server that makes its own load, and now and then blocks its loop or floods its pool.
#include <loopscope.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum {
  CLIENTS = 8,
  REQUEST_PERIOD_MS = 4,
  REPORT_PERIOD_MS = 4000,
  UPLOAD_PERIOD_MS = 5000,
  THUMBNAILS = 20
};

static const char request[] = "GET /price\n", response[] = "42\n";
static uv_tcp_t listener, clients[CLIENTS];
static unsigned long served;

static void check(int status, const char *what) {
  if (status >= 0) return;
  fprintf(stderr, "demo: cannot %s: %s\n", what, uv_strerror(status));
  exit(1);
}

// Stands for real work. A macro, so that the caller is what a stack shows.
#define COMPUTE_FOR(microseconds)                                                      \
  for (uint64_t end = uv_hrtime() + (uint64_t)(microseconds)*1000; uv_hrtime() < end;) \
    for (volatile int step = 0; step < 2000; step++)

static void lend_buffer(uv_handle_t *handle, size_t wanted, uv_buf_t *buffer) {
  static char space[4096];
  (void)handle, (void)wanted;
  *buffer = uv_buf_init(space, sizeof space);
}

static void send_text(uv_tcp_t *socket, const char *text) {
  uv_buf_t buffer = uv_buf_init((char *)text, (unsigned)strlen(text));
  uv_try_write((uv_stream_t *)socket, &buffer, 1);
}

static void on_stat(uv_fs_t *stat) {
  uv_fs_req_cleanup(stat);
  free(stat);
}

static void answer_request(uv_stream_t *connection, ssize_t size, const uv_buf_t *buffer) {
  (void)buffer;
  check((int)size, "read a request");
  COMPUTE_FOR(150) continue;
  send_text((uv_tcp_t *)connection, response);
  if (++served % 100 == 0) check(uv_fs_stat(connection->loop, malloc(sizeof(uv_fs_t)), ".", on_stat), "stat");
}

static void on_connection(uv_stream_t *server, int status) {
  check(status, "accept");
  uv_tcp_t *connection = malloc(sizeof *connection);
  uv_tcp_init(server->loop, connection);
  check(uv_accept(server, (uv_stream_t *)connection), "accept");
  uv_read_start((uv_stream_t *)connection, lend_buffer, answer_request);
}

static void on_response(uv_stream_t *client, ssize_t size, const uv_buf_t *buffer) {
  (void)client, (void)buffer;
  check((int)size, "read a response");
}

static void on_connected(uv_connect_t *connect, int status) {
  check(status, "connect");
  uv_read_start(connect->handle, lend_buffer, on_response);
}

// The load comes in waves.
static void send_requests(uv_timer_t *timer) {
  double wave = (1 + sin((double)uv_now(timer->loop) / 700)) / 2;
  for (int client = 0; client <= (int)(wave * (CLIENTS - 1)); client++) send_text(&clients[client], request);
}

static void build_sales_report(uv_timer_t *timer) {
  (void)timer;
  printf("building the sales report after %lu requests\n", served);
  COMPUTE_FOR(320000) continue;
}

static void resize_image(uv_work_t *work) {
  (void)work;
  COMPUTE_FOR(5000) continue;
  uv_sleep(140);
}

static void on_resized(uv_work_t *work, int status) {
  (void)status;
  free(work);
}

static void accept_upload(uv_timer_t *timer) {
  printf("resizing %d images\n", THUMBNAILS);
  for (int image = 0; image < THUMBNAILS; image++)
    check(uv_queue_work(timer->loop, malloc(sizeof(uv_work_t)), resize_image, on_resized), "queue work");
}

static void repeat(uv_timer_t *timer, uv_timer_cb callback, uint64_t first_ms, uint64_t period_ms) {
  uv_timer_init(uv_default_loop(), timer);
  uv_timer_start(timer, callback, first_ms, period_ms);
}

int main(void) {
  static uv_connect_t connects[CLIENTS];
  static uv_timer_t load, reports, uploads;
  uv_loop_t *loop = uv_default_loop();
  struct sockaddr_in address;
  setlinebuf(stdout);
  loopscope_name_loop("shop");
  uv_ip4_addr("127.0.0.1", 0, &address);
  uv_tcp_init(loop, &listener);
  check(uv_tcp_bind(&listener, (struct sockaddr *)&address, 0), "bind");
  check(uv_listen((uv_stream_t *)&listener, CLIENTS, on_connection), "listen");
  uv_tcp_getsockname(&listener, (struct sockaddr *)&address, &(int){sizeof address});
  printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
  for (int client = 0; client < CLIENTS; client++) {
    uv_tcp_init(loop, &clients[client]);
    check(uv_tcp_connect(&connects[client], &clients[client], (struct sockaddr *)&address, on_connected),
          "connect");
  }
  repeat(&load, send_requests, REQUEST_PERIOD_MS, REQUEST_PERIOD_MS);
  repeat(&reports, build_sales_report, 1200, REPORT_PERIOD_MS);
  repeat(&uploads, accept_upload, 2400, UPLOAD_PERIOD_MS);
  return uv_run(loop, UV_RUN_DEFAULT);
}
