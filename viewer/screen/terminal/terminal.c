#include "viewer/screen/terminal/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <uv.h>

#include "viewer/screen/terminal/keys.h"
#include "viewer/screen/terminal/palette.h"

// Last, because it defines a macro for each terminal capability.
#include <term.h>

enum { ESCAPE_DELAY_MS = 25, KEYS_PER_FRAME = 256 };

static const int loop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGCONT};
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGQUIT, SIGXCPU};

struct terminal {
  const struct terminal_client *client;
  uv_loop_t loop;
  uv_poll_t input;
  uv_timer_t timer;
  uv_signal_t signals[G_N_ELEMENTS(loop_signals)];
};

// What a signal handler needs to give the terminal back, since it may not call ncurses.
static struct {
  struct termios modes;
  char sequence[256];
  struct sigaction previous[G_N_ELEMENTS(fatal_signals)];
} rescue;

static void rescue_disarm(void) {
  for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
    sigaction(fatal_signals[i], &rescue.previous[i], NULL);
}

static void on_fatal_signal(int number) {
  G_GNUC_UNUSED ssize_t written = write(STDOUT_FILENO, rescue.sequence, strlen(rescue.sequence));
  tcsetattr(STDIN_FILENO, TCSANOW, &rescue.modes);
  rescue_disarm();
  raise(number);
}

static int rescue_append(int character) {
  return (int)g_strlcat(rescue.sequence, (char[]){(char)character, 0}, sizeof rescue.sequence);
}

static void rescue_arm(void) {
  g_strlcpy(rescue.sequence, has_mouse() ? "\033[?1006;1000l" : "", sizeof rescue.sequence);
  const char *capabilities[] = {exit_attribute_mode, cursor_normal, keypad_local, exit_ca_mode};
  for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++)
    if (capabilities[i]) tputs(capabilities[i], 1, rescue_append);
  for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
    sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = on_fatal_signal}, &rescue.previous[i]);
}

bool terminal_check(const char *remedy, GError **error) {
  if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
    return fail(error, "cannot open the screen: standard %s is not a terminal; %s",
                isatty(STDOUT_FILENO) ? "input" : "output", remedy);
  int status;
  bool usable = setupterm(NULL, STDOUT_FILENO, &status) == OK;
  if (usable) {
    usable = cursor_address != NULL;
    del_curterm(cur_term);
  }
  if (usable) return true;
  g_autofree char *name = g_strescape(g_getenv("TERM") ? g_getenv("TERM") : "", NULL);
  return fail(error,
              "cannot open the screen: the terminal type '%s' is unknown or cannot move the cursor; set "
              "TERM=xterm-256color, or %s",
              name, remedy);
}

static void show(const struct canvas *canvas) {
  for (int y = 0; y < canvas->height; y++)
    for (int x = 0; x < canvas->width; x++) {
      const struct cell *cell = &canvas->cells[y * canvas->width + x];
      if (!cell->character) continue;
      cchar_t shown;
      setcchar(&shown, (wchar_t[]){(wchar_t)cell->character, (wchar_t)cell->mark, 0},
               palette_attributes(cell->style), palette_pair(cell->style), NULL);
      mvadd_wch(y, x, &shown);
    }
  refresh();
}

static void on_timer(uv_timer_t *timer);

static void draw(struct terminal *terminal) {
  struct canvas *canvas = canvas_new(COLS, LINES);
  unsigned again_ms = terminal->client->draw(terminal->client->data, canvas);
  show(canvas);
  canvas_free(canvas);
  uv_timer_stop(&terminal->timer);
  // Counted from now, so that slow frames cannot take all of a processor.
  uv_update_time(&terminal->loop);
  if (again_ms) uv_timer_start(&terminal->timer, on_timer, again_ms, 0);
}

static void on_timer(uv_timer_t *timer) {
  draw(timer->loop->data);
}

// Events that came together, as a tap's press and release do, share one KEY_MOUSE and are handed out last
// first.
static bool deliver_mouse(const struct terminal_client *client) {
  MEVENT event;
  if (getmouse(&event) != OK) return true;
  if (!deliver_mouse(client)) return false;
  if (!client->mouse) return true;
  struct mouse mouse = {MOUSE_CLICK, event.x, event.y};
  if (event.bstate & BUTTON4_PRESSED)
    mouse.kind = MOUSE_WHEEL_UP;
  else if (event.bstate & BUTTON5_PRESSED)
    mouse.kind = MOUSE_WHEEL_DOWN;
  else if (!(event.bstate & BUTTON1_PRESSED))
    return true;
  return client->mouse(client->data, mouse);
}

static bool deliver(const struct terminal_client *client, int key) {
  switch (key) {
  case KEY_CONTROL('C'):
    return false;
  case KEY_CONTROL('Z'):
    // The whole job, or a shell that waits for sudo or make would not take over. ncurses catches it.
    kill(0, SIGTSTP);
    return true;
  case KEY_CONTROL('L'):
    clearok(curscr, TRUE);
    return true;
  case KEY_RESIZE:
    return true;
  case KEY_MOUSE:
    return deliver_mouse(client);
  case '\r':
  case '\n':
    return client->key(client->data, KEY_ENTER);
  case '\b':
  case 0x7f:
    return client->key(client->data, KEY_BACKSPACE);
  default:
    return client->key(client->data, key);
  }
}

static void on_input(uv_poll_t *input, int status, int events) {
  struct terminal *terminal = input->loop->data;
  bool running = status == 0 && !(events & UV_DISCONNECT) && isatty(STDIN_FILENO);
  // Keys that came together share one frame, so a held key never runs ahead of the screen.
  for (int key, count = 0; running && count < KEYS_PER_FRAME && (key = getch()) != ERR; count++)
    running = deliver(terminal->client, key);
  if (running)
    draw(terminal);
  else
    uv_stop(&terminal->loop);
}

static void on_signal(uv_signal_t *handle, int number) {
  if (number != SIGWINCH && number != SIGCONT) {
    uv_stop(handle->loop);
    return;
  }
  struct winsize size;
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
    resizeterm(size.ws_row, size.ws_col);
  clearok(curscr, TRUE);
  draw(handle->loop->data);
}

static bool watch(struct terminal *terminal, GError **error) {
  uv_timer_init(&terminal->loop, &terminal->timer);
  for (size_t i = 0; i < G_N_ELEMENTS(loop_signals); i++) {
    uv_signal_init(&terminal->loop, &terminal->signals[i]);
    uv_signal_start(&terminal->signals[i], on_signal, loop_signals[i]);
  }
  // libuv makes the descriptor non-blocking, which our own output and the user's shell would inherit.
  int flags = fcntl(STDIN_FILENO, F_GETFL);
  int status = uv_poll_init(&terminal->loop, &terminal->input, STDIN_FILENO);
  fcntl(STDIN_FILENO, F_SETFL, flags);
  if (status == 0) status = uv_poll_start(&terminal->input, UV_READABLE | UV_DISCONNECT, on_input);
  return status == 0 || fail(error, "cannot wait for keys: %s; try another terminal", uv_strerror(status));
}

static bool run_curses(struct terminal *terminal, GError **error) {
  tcgetattr(STDIN_FILENO, &rescue.modes);
  SCREEN *curses = newterm(NULL, stdout, stdin);
  if (!curses) return fail(error, "cannot open the screen: ncurses refused this terminal; check TERM");
  raw();
  noecho();
  keypad(stdscr, TRUE);
  nodelay(stdscr, TRUE);
  typeahead(-1);
  set_escdelay(ESCAPE_DELAY_MS);
  curs_set(0);
  mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
  mouseinterval(0);
  palette_start();
  rescue_arm();
  draw(terminal);
  uv_run(&terminal->loop, UV_RUN_DEFAULT);
  endwin();
  rescue_disarm();
  delscreen(curses);
  return true;
}

static void close_handle(uv_handle_t *handle, G_GNUC_UNUSED void *data) {
  uv_close(handle, NULL);
}

bool terminal_run(const struct terminal_client *client, GError **error) {
  if (!terminal_check("run it in a terminal", error)) return false;
  struct terminal terminal = {.client = client};
  int status = uv_loop_init(&terminal.loop);
  if (status) return fail(error, "cannot open the screen: %s; check 'ulimit -n'", uv_strerror(status));
  terminal.loop.data = &terminal;
  // Closing a signal handle leaves the default action, and not the caller's.
  struct sigaction previous[G_N_ELEMENTS(loop_signals)];
  for (size_t i = 0; i < G_N_ELEMENTS(loop_signals); i++) sigaction(loop_signals[i], NULL, &previous[i]);
  bool ran = watch(&terminal, error) && run_curses(&terminal, error);
  uv_walk(&terminal.loop, close_handle, NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(loop_signals); i++) sigaction(loop_signals[i], &previous[i], NULL);
  uv_run(&terminal.loop, UV_RUN_DEFAULT);
  uv_loop_close(&terminal.loop);
  return ran;
}
