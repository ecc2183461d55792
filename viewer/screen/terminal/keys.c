#include "viewer/screen/terminal/keys.h"

#include "trace/each.h"

enum { HELP_KEYS_WIDTH = 20, HELP_WIDTH = 80, KEPT_HINTS = 2 };

static const struct {
  int key;
  const char *name, *ascii;
} names[] = {
    {KEY_LEFT, "←", "Left"},
    {KEY_RIGHT, "→", "Right"},
    {KEY_UP, "↑", "Up"},
    {KEY_DOWN, "↓", "Down"},
    {KEY_PPAGE, "PgUp", NULL},
    {KEY_NPAGE, "PgDn", NULL},
    {KEY_HOME, "Home", NULL},
    {KEY_END, "End", NULL},
    {KEY_ENTER, "Enter", NULL},
    {KEY_ESCAPE, "Esc", NULL},
    {'\t', "Tab", NULL},
    {KEY_BTAB, "S-Tab", NULL},
    {' ', "Space", NULL},
    {KEY_SLEFT, "S-←", "S-Left"},
    {KEY_SRIGHT, "S-→", "S-Right"},
    {KEY_BACKSPACE, "Backspace", NULL},
};

static void append_key(GString *text, int key) {
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
    if (names[i].key == key) {
      g_string_append(text, names[i].ascii && !g_get_charset(NULL) ? names[i].ascii : names[i].name);
      return;
    }
  if (key >= KEY_F(1) && key <= KEY_F(12))
    g_string_append_printf(text, "F%d", key - KEY_F0);
  else if (key < ' ')
    g_string_append_printf(text, "Ctrl-%c", key + '@');
  else
    g_string_append_c(text, (char)key);
}

static bool applies(const struct binding *binding, unsigned here) {
  return !binding->where || (binding->where & here);
}

int keys_action(const struct binding *bindings, unsigned here, int key) {
  for (const struct binding *binding = bindings; key && binding->action; binding++)
    for (size_t i = 0; i < G_N_ELEMENTS(binding->keys); i++)
      if (binding->keys[i] == key && applies(binding, here)) return binding->action;
  return 0;
}

// A run of bindings that share their words.
struct entry {
  char *keys;
  const char *words;
};

static const char *words_of(const struct binding *binding, bool help) {
  return help ? binding->help : binding->hint;
}

// The help lists every key, and a hint only the first of each binding.
static char *list_keys(const struct binding *first, const struct binding *end, bool help) {
  GString *text = g_string_new(NULL);
  for (size_t i = 0; i < (help ? G_N_ELEMENTS(first->keys) : 1); i++)
    for (const struct binding *binding = first; binding < end; binding++) {
      if (!binding->keys[i]) continue;
      if (text->len && (help || canvas_text_width(text->str) > 1)) g_string_append_c(text, help ? ' ' : '/');
      append_key(text, binding->keys[i]);
    }
  return g_string_free(text, FALSE);
}

static void clear_entry(void *entry) {
  g_free(((struct entry *)entry)->keys);
}

static GArray *list_entries(const struct binding *bindings, unsigned here, bool help) {
  GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
  g_array_set_clear_func(entries, clear_entry);
  for (const struct binding *first = bindings, *end; first->action; first = end) {
    const char *words = words_of(first, help);
    end = first + 1;
    while (end->action && end->where == first->where && g_strcmp0(words_of(end, help), words) == 0) end++;
    if (!words || !applies(first, here)) continue;
    struct entry entry = {list_keys(first, end, help), words};
    g_array_append_val(entries, entry);
  }
  return entries;
}

static int hint_width(const GArray *hints, guint index) {
  const struct entry *hint = &g_array_index(hints, struct entry, index);
  return canvas_text_width(hint->keys) + canvas_text_width(hint->words) + 3;
}

void keys_draw_hints(const struct binding *bindings, unsigned here, struct pen pen) {
  g_autoptr(GArray) hints = list_entries(bindings, here, false);
  int width = -1;
  for (guint i = 0; i < hints->len; i++) width += hint_width(hints, i);
  while (width > pen_room(&pen) && hints->len > KEPT_HINTS) {
    width -= hint_width(hints, hints->len - KEPT_HINTS - 1);
    g_array_remove_index(hints, hints->len - KEPT_HINTS - 1);
  }
  EACH (const struct entry, hint, hints) {
    pen_format(&pen, COLOUR_ACCENT | STYLE_BOLD, " %s ", hint->keys);
    pen_text(&pen, COLOUR_PLAIN, hint->words);
    pen.x++;
  }
}

int keys_draw_help(const struct binding *bindings, unsigned here, struct canvas *canvas, int scroll) {
  g_autoptr(GArray) entries = list_entries(bindings, here, true);
  int count = (int)entries->len;
  int width = MIN(HELP_WIDTH, canvas->width), height = MIN(count + 2, canvas->height - 1);
  int furthest = MAX(count + 2 - height, 0);
  scroll = CLAMP(scroll, 0, furthest);
  struct rect area = {(canvas->width - width) / 2, (canvas->height - 1 - height) / 2, width, height};
  struct rect inside = canvas_box(canvas, area, scroll < furthest ? "Keys (↓ for more)" : "Keys");
  for (int i = scroll; i < count; i++) {
    const struct entry *entry = &g_array_index(entries, struct entry, i);
    struct pen pen = canvas_pen(canvas, inside, i - scroll);
    pen_field(&pen, COLOUR_ACCENT | STYLE_BOLD, HELP_KEYS_WIDTH, entry->keys);
    pen_text(&pen, COLOUR_PLAIN, entry->words);
  }
  return furthest;
}
