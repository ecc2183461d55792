// A flame graph: callers above what they call, each as wide as its share.
#pragma once

#include "viewer/call_tree.h"
#include "viewer/screen/terminal/canvas.h"

struct flame;

struct flame *flame_new(void);
void flame_free(struct flame *flame);
// Add the heaviest first: past a limit, stacks count in the whole but are not drawn. Names are copied.
void flame_add(struct flame *flame, struct trace *trace, int64_t stack, enum folding folding, int64_t weight);
// Keeps only what runs under one function, from wherever that was called.
void flame_focus(struct flame *flame, const struct frame *function);
// Puts the heaviest on the left, and gives this colour to the function, which may be NULL. Call it last
// before drawing.
void flame_mark(struct flame *flame, const struct frame *function, int colour);
int64_t flame_weight(const struct flame *flame);
int flame_depth(const struct flame *flame);

// Up and down through levels that do not fit. Until then it shows those that matter most.
void flame_scroll(int *first_level, const struct flame *flame, int motion);
enum { FLAME_BEST_LEVEL = -1 };
// A rule with the title, and under it the graph. Unless it is NULL, *first_level is where to begin, and is
// set to where it began.
void flame_draw(const struct flame *flame, const char *title, int *first_level, struct canvas *canvas,
                struct rect area);
