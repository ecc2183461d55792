// Writes one process's rows. Nothing else in the collector does.
#pragma once

#include "collector/diagnose/verdict.h"
#include "collector/tracee/ledger.h"

// A process is written only once there is something to say of it.
struct rows;

struct rows *rows_new(struct ledger *ledger, pid_t pid, enum source source, int64_t start_ns,
                      const char *command);
void rows_close(struct rows *rows, int64_t end_ns);

const struct process *rows_process(const struct rows *rows);
void rows_set_runtime(struct rows *rows, const char *runtime, const char *libuv);
void rows_set_name(struct rows *rows, const char *name);
void rows_set_source(struct rows *rows, enum source source);
void rows_set_pool_size(struct rows *rows, int32_t threads);
void rows_set_exit(struct rows *rows, int wait_status);
// Tells the reader, once, what could not be traced.
void rows_note(struct rows *rows, const char *note);
bool rows_have_room_for_loop(const struct rows *rows);
void rows_count_lost(struct rows *rows, int64_t events);
void rows_count_cost(struct rows *rows, int64_t cost_ns);

// As the writer's functions of the same names, with the process filled in.
void rows_write_loop(struct rows *rows, struct loop *loop);
void rows_write_tick(struct rows *rows, int64_t loop, const struct tick *tick);
void rows_write_open_tick(struct rows *rows, int64_t loop, const struct tick *tick, int64_t lag_ns);
void rows_write_work(struct rows *rows, struct work *work);
void rows_write_pool_depth(struct rows *rows, const struct pool_depth *depth);
void rows_write_stretch(struct rows *rows, struct stretch *stretch);
void rows_write_annotation(struct rows *rows, struct annotation annotation);
void rows_write_vitals(struct rows *rows, const struct vitals *vitals);
void rows_write_handles(struct rows *rows, int64_t loop, int64_t ns, const GArray *handles);
int64_t rows_write_frame(struct rows *rows, const struct frame *frame);

void rows_write_profile_sample(struct rows *rows, int64_t loop, const struct sample *sample,
                               int64_t weight_ns);

// An episode that is written while it lasts, and again at its end.
struct episode_row {
  struct episode episode;
  bool told;
};
// A row with nothing measured.
struct episode_row episode_row_new(enum episode_kind kind, int64_t start_ns);
// For an episode whose kind, loop, times and phase are set. `evidence` may be NULL.
void rows_write_episode(struct rows *rows, struct episode_row *row, const struct verdict *verdict,
                        const struct evidence *evidence);
// What a loop that is in no stall was doing.
void rows_write_instant(struct rows *rows, int64_t loop, const struct sample *sample, bool waits);
