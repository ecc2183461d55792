// Plays seeded random keys, clicks and sizes to the viewer with no terminal, so that thousands of frames take
// a second. Fails if the key hints ever leave the screen. Usage: screen-player TRACE SEED STEPS
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "viewer/screen/actions.h"
#include "viewer/screen/controller.h"

static struct terminal_client client;
static int width = 80, height = 24;

static char *frame(void) {
  struct canvas *canvas = canvas_new(width, height);
  client.draw(client.data, canvas);
  char *text = canvas_to_text(canvas);
  canvas_free(canvas);
  return text;
}

static void type(const char *keys) {
  while (*keys) client.key(client.data, (unsigned char)*keys++);
}

static int random_key(GRand *random) {
  int count = 0;
  while (viewer_bindings[count].action) count++;
  const struct binding *binding = &viewer_bindings[g_rand_int_range(random, 0, count)];
  // Saving would fill the folder.
  return binding->action == ACTION_SAVE ? g_rand_int_range(random, 0x80, KEY_MAX) : binding->keys[0];
}

static void random_input(GRand *random) {
  static const char *const answers[] = {"", "1s", "-2s", "999h", "99:99", "e", "crypto", "\xe6\x97", "%s%n"};
  int choice = g_rand_int_range(random, 0, 40), key = random_key(random);
  if (choice == 0) {
    width = g_rand_int_range(random, 1, 301);
    height = g_rand_int_range(random, 1, 81);
  } else if (choice < 6) {
    client.mouse(client.data,
                 (struct mouse){g_rand_int_range(random, MOUSE_CLICK, MOUSE_WHEEL_DOWN + 1),
                                g_rand_int_range(random, 0, width), g_rand_int_range(random, 0, height)});
  } else if (key == 'g' || key == '/') {
    client.key(client.data, key);
    type(answers[g_rand_int_range(random, 0, G_N_ELEMENTS(answers))]);
    g_free(frame());
    client.key(client.data, KEY_ENTER);
  } else {
    for (int repeats = choice < 10 ? choice : 1; repeats > 0; repeats--) client.key(client.data, key);
  }
}

static int play_random(guint32 seed, int steps) {
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  for (int step = 0; step < steps; step++) {
    g_autofree char *text = frame();
    if (!g_str_has_suffix(text, "q quit\n") && !strstr(text, "q quits") && width >= 40) {
      printf("step %d at %dx%d has no key hints:\n%s", step, width, height, text);
      return 1;
    }
    // Several keys can arrive between two frames.
    do random_input(random);
    while (g_rand_boolean(random));
  }
  return 0;
}

int main(int argc, char **argv) {
  setlocale(LC_CTYPE, "");
  if (argc != 4) return ERROR_USAGE;
  g_autoptr(GError) error = NULL;
  struct screen_options options = {.trace_path = argv[1]};
  struct controller *controller = controller_open(&options, &error);
  if (!controller) {
    fprintf(stderr, "%s\n", error->message);
    return ERROR_FAILED;
  }
  client = controller_client(controller);
  int status = play_random((guint32)atoi(argv[2]), atoi(argv[3]));
  controller_close(controller);
  return status;
}
