// Writes a trace that other processes can read while it grows. Calls copy what they are given. A failure is
// kept and returned by the next commit, so the calls in between need no checks.
#pragma once

#include "trace/error.h"
#include "trace/model.h"

struct trace_writer;

struct trace_writer_options {
  const char *path;
  bool force;         // replace an existing file
  int64_t keep_ns;    // drop what is older; 0 keeps everything
  int64_t max_bytes;  // bound on the file and its WAL; 0 for none
};

// The file is a valid, empty trace on return. It is created with the caller's filesystem ids.
struct trace_writer *trace_writer_open(const struct trace_writer_options *options,
                                       const struct recording *recording, GError **error);

// Makes all that was written visible to readers. False means that recording must stop, and says why.
bool trace_writer_commit(struct trace_writer *writer, const struct recording *recording, GError **error);

// Commits, leaves one self-contained file if no reader prevents it, and frees the writer. Like a commit, it
// fails if the file has been deleted, moved or replaced.
bool trace_writer_close(struct trace_writer *writer, const struct recording *recording, GError **error);

// Frees the writer and removes its files, for a recording that never began.
void trace_writer_discard(struct trace_writer *writer);

// Each of these adds its row and sets its id when the id is 0, and otherwise updates it. Setting a loop's or
// a process's end_ns is the last that is written of it.
void trace_write_process(struct trace_writer *writer, struct process *process);
void trace_write_loop(struct trace_writer *writer, struct loop *loop);
void trace_write_stretch(struct trace_writer *writer, struct stretch *stretch);
// Most work is written once, closed. Work that is outstanding at a commit is written then, and again later.
void trace_write_work(struct trace_writer *writer, struct work *work);
// `groups` replaces the episode's samples.
void trace_write_episode(struct trace_writer *writer, struct episode *episode,
                         const struct sample_group *groups, size_t group_count);
// Replaces the parts of an episode that has been written.
void trace_write_parts(struct trace_writer *writer, int64_t episode, const struct part *parts, size_t count);

// A finished tick; in time order for each loop. This is the hot path: millions a second.
void trace_write_tick(struct trace_writer *writer, int64_t loop, const struct tick *tick);
// The tick under way, as far as it has come, and the delay under way at its end (0 while it waits). Given
// before each commit; the next finished tick or call replaces it. NULL says that there is none.
void trace_write_open_tick(struct trace_writer *writer, int64_t loop, const struct tick *tick,
                           int64_t lag_ns);
// In time order for each process; several for each piece of work.
void trace_write_pool_depth(struct trace_writer *writer, int64_t process, const struct pool_depth *depth);

// Each returns an id, or 0 past the trace's limits. Equal things get equal ids, except that a stack gets a
// new one now and then. Use an id within 30 s, or ask again; one that an episode holds lasts as long as it
// does. Frames go innermost first.
int64_t trace_write_frame(struct trace_writer *writer, const struct frame *frame);
int64_t trace_write_stack(struct trace_writer *writer, const struct frame *frames, size_t count);
int64_t trace_write_request(struct trace_writer *writer, const struct request *request);

// About a hundred for each second that a loop is busy, roughly in time order.
void trace_write_profile_sample(struct trace_writer *writer, int64_t loop,
                                const struct profile_sample *sample);
// About once a second, in time order for each process.
void trace_write_vitals(struct trace_writer *writer, int64_t process, const struct vitals *vitals);
// Replaces what a loop was last seen to hold.
void trace_write_handles(struct trace_writer *writer, int64_t loop, int64_t time_ns,
                         const struct handle *handles, size_t count);

void trace_write_annotation(struct trace_writer *writer, const struct annotation *annotation);
// One line of the launched command's output, without its newline.
void trace_write_output(struct trace_writer *writer, int64_t time_ns, const char *line, size_t length);
