// A trace that has lost its name was not written.
#include "tests/unit/trace_fixture.h"

TestSuite(trace_writer, .init = begin, .fini = end);

Test(trace_writer, a_deleted_trace_fails_its_next_commit) {
  g_clear_pointer(&trace, trace_close);
  g_unlink(path);
  g_autoptr(GError) error = NULL;
  cr_assert(!trace_writer_commit(writer, &recording, &error) && strstr(error->message, "was deleted"));
}

Test(trace_writer, a_replaced_trace_fails_to_close_and_spares_its_successor) {
  g_clear_pointer(&trace, trace_close);
  struct trace_writer *first = writer;
  writer = trace_writer_open(&(struct trace_writer_options){path, .force = true}, &recording, NULL);
  trace_write_process(writer, &(struct process){.pid = 77});
  g_autoptr(GError) error = NULL;
  cr_assert(!trace_writer_close(first, &recording, &error) && strstr(error->message, "was replaced"));
  trace = trace_open(path, NULL);
  commit(NS_PER_S);
  cr_assert_eq(trace_process(trace, 1)->pid, 77);
}

Test(trace_writer, discarding_a_replaced_trace_spares_its_successor) {
  g_clear_pointer(&trace, trace_close);
  struct trace_writer *first = writer;
  writer = trace_writer_open(&(struct trace_writer_options){path, .force = true}, &recording, NULL);
  trace_writer_discard(first);
  cr_assert(trace_writer_commit(writer, &recording, NULL));
}
