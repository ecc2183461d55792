// The one wording of what a trace holds, for screens, reports, exports and `record`'s lines. All of it is
// safe to show in a terminal. The caller frees each char *.
#pragma once

#include "trace/reader.h"

// With `brief`, files have no folder.

char *wording_function(const struct frame *frame);  // "hashPassword", "(anonymous)"
// "/srv/auth.js:42", and the column too if it is minified; "" with no file.
char *wording_source(const struct frame *frame, bool brief);
char *wording_frame(const struct frame *frame, bool brief);  // "hashPassword  /srv/auth.js:42"
char *wording_request(const struct request *request);        // "GET /shops/:shop"; NULL for NULL

char *wording_process(const struct process *process);  // "shop-api (pid 4121)", or "pid 4121" with no name
// "shop-api (pid 4121) main". Loop 0 is the process's pool.
char *wording_loop(struct trace *trace, int64_t process, int64_t loop);
// An episode's loop, or with none its pool or its whole process.
char *wording_place(struct trace *trace, const struct episode *episode);

bool phase_runs_tasks(const struct process *process, enum phase phase);  // Python's; `process` may be NULL
// A phase in a word: its name, or "tasks" for the one in which a process runs Python's. `process` may be
// NULL.
const char *wording_phase(const struct process *process, enum phase phase);
// To follow "stalled": " in the poll phase", " while running tasks", or "" if it is unknown.
char *wording_during(const struct process *process, enum phase phase);

const char *wording_kind(enum episode_kind kind);            // "stall", "spell", "startup"
char *wording_count(enum episode_kind kind, int64_t count);  // "1 stall", "1,200 stalls"
// What a cause means, in a few plain words. NULL for a name that this version does not know.
const char *wording_cause(const char *cause);

// "listOrders  db.js:5, awaiting sequelize". NULL with neither a culprit nor a package.
char *wording_culprit(const struct frame *culprit, const char *package, bool brief);
char *wording_finding(struct trace *trace, const struct finding *finding, bool brief);  // "cpu in " and that
// "serving GET /shops/:shop", or "for a timer", with the task's name if it has one; or NULL.
char *wording_purpose(struct trace *trace, const struct episode *episode);
// "31 connections waited", or NULL for none.
char *wording_waiting(int64_t connections);
// "pg (parseRow)", "garbage collection", or with another function than `culprit`, "computing in hydrate
// (db.js:9)".
char *wording_part(struct trace *trace, const struct part *part, const struct frame *culprit);
// The largest of a finding's: "61% sequelize, 24% pg, 15% garbage collection". NULL if only one counts.
char *wording_parts(struct trace *trace, const GArray *parts, const struct frame *culprit);
bool episode_was_watched(struct trace *trace, const struct episode *episode);  // so its length is estimated
char *wording_length(struct trace *trace,
                     const struct episode *episode);  // "842ms", "at least 4.60s", "about 80.0ms"
// All that is known of an episode, on one line that begins with its time by the clock.
char *wording_episode(struct trace *trace, const struct episode *episode);

// "listening on :8080, 12 waiting to be accepted", "4 connections to 10.0.0.7:5432, silent for 12.0s"
char *wording_handle(struct trace *trace, const struct handle *handle, bool brief);
