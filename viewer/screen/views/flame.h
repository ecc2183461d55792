// A flame graph of samples: callers above what they call, each as wide as its share.
#pragma once

#include "trace/reader.h"
#include "viewer/screen/terminal/canvas.h"

struct flame;

// `samples` are struct sample_group. Names are copied. The culprit may be NULL.
struct flame *flame_new(struct trace *trace, const GArray *samples, const struct frame *culprit, bool fold);
void flame_free(struct flame *flame);
int64_t flame_samples(const struct flame *flame);
int flame_depth(const struct flame *flame);
// The level, counted from the outermost, to begin at so that `rows` of them show what matters most.
int flame_best_level(const struct flame *flame, int rows);
void flame_draw(const struct flame *flame, int first_level, struct canvas *canvas, struct rect area);
