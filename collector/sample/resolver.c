#include "collector/sample/resolver.h"

#include "collector/diagnose/hash.h"
#include "collector/proc/secrets.h"
#include "collector/sample/perf.h"
#include "collector/sample/trigger.h"

enum { TIMEOUT_ARGUMENT = 3 };

void resolver_clear(struct resolver *resolver) {
  g_clear_pointer(&resolver->frames, frame_table_unref);
}

static struct frame_table *frame_table(struct resolver *resolver) {
  const struct rulebook *rulebook = resolver->identity->runtime->rulebook;
  if (resolver->frames &&
      (frame_table_is_full(resolver->frames) || frame_table_rulebook(resolver->frames) != rulebook))
    resolver_clear(resolver);
  if (!resolver->frames) resolver->frames = frame_table_new(rulebook);
  return resolver->frames;
}

static uint64_t hash_stack(const struct snapshot *snapshot, uint64_t from, uint64_t to) {
  uint64_t base = snapshot->registers[REGISTER_SP], hash = 0;
  if (from < base || to <= from || to - base > snapshot->stack_size) return 0;
  for (uint64_t word, address = from; address + sizeof word <= to; address += sizeof word) {
    memcpy(&word, snapshot->stack + (address - base), sizeof word);
    hash = hash_add(hash, word);
  }
  return hash;
}

// The frame of the user's code, and the arguments that it passed, hold still for as long as one call lasts.
static uint64_t hash_call(const struct sample *sample, const struct stack *stack,
                          const struct snapshot *snapshot) {
  size_t caller = sample->callees, next = caller;
  while (next < sample->stacked && stack->stack_pointers[next] <= stack->stack_pointers[caller]) next++;
  return next < sample->stacked
             ? hash_stack(snapshot, stack->stack_pointers[caller], stack->stack_pointers[next])
             : 0;
}

// The frames from the innermost dispatcher out to uv_run hold the callback's handle, timer or task. Without
// one of the runtime's, that is all of libuv's frames below the first that is not its own.
static void hash_dispatch(struct sample *sample, const struct stack *stack, const struct snapshot *snapshot,
                          size_t run) {
  size_t first = run;
  while (first && stack->frames[first - 1].function &&
         g_str_has_prefix(stack->frames[first - 1].function, "uv_"))
    first--;
  if (first == run && first) first--;
  size_t outer = first;
  bool in_chain = false, met_chain = false;
  for (size_t index = first; index-- && !known_frame_is_users(sample->frames[index]);) {
    unsigned marks = sample->frames[index]->marks;
    if (!(marks & MARK_DISPATCHES)) continue;
    first = index;
    in_chain = marks & MARK_CHAINS;
    if (!met_chain) outer = index + in_chain;
    met_chain |= in_chain;
  }
  while (in_chain && first > 1 && sample->frames[first - 1]->marks & MARK_HANDS_ON) first--;
  sample->hashes.callback = hash_stack(snapshot, stack->stack_pointers[first], stack->stack_pointers[run]);
  sample->hashes.chain = hash_stack(snapshot, stack->stack_pointers[outer], stack->stack_pointers[run]);
}

struct sample *resolver_sample(struct resolver *resolver, const struct observation *observation,
                               struct resolving how) {
  const struct loaded_libuv *uv = &resolver->identity->libuv;
  int number = call_number(uv->proc, observation);
  bool polls = syscall_is_epoll_wait(number) && (int)observation->arguments[0] == how.loop->epoll_fd;
  // A wait that cannot block is busy time. So is one inside a callback, which only a close look can tell.
  bool may_be_idle = polls && (uint32_t)observation->arguments[TIMEOUT_ARGUMENT] != 0;
  if (may_be_idle && !how.keeps_idle) return NULL;
  struct stack stack;
  if (observation->has_woken) {
    stack = (struct stack){0};
  } else {
    stack_walk(resolver->walker, &observation->snapshot, &stack);
  }
  size_t run = libuv_run_frame(uv, stack.addresses, stack.count);
  struct sample_facts facts = {.time_ns = observation->time_ns,
                               .weight_ns = observation->weight_ns,
                               .in_burst = observation->in_burst,
                               .state = observation->state,
                               .phase = libuv_stack_phase(uv, stack.addresses, stack.count, stack.complete),
                               .in_wait = may_be_idle,
                               .run_frame = run < stack.count ? run : 0,
                               .call = call_describe(uv->proc, observation, number, &resolver->peers),
                               .request = stack.request,
                               .subject = stack.subject,
                               .trigger = stack.trigger,
                               .task = stack.task};
  // Otherwise the system calls themselves are seen.
  if (stack.file && number == ARCH_NO_SYSCALL && perf_access() == PERF_USER_ONLY)
    facts.call.subject = secrets_masked_path(stack.file);
  if (polls && how.loop->nested_for_child && facts.call.child) facts.call.class = CALL_CHILD;
  bool seeks_trigger =
      how.closely && !facts.trigger && !facts.request.route && how.loop->address && run < stack.count;
  g_autofree char *trigger = seeks_trigger ? trigger_describe(uv, how.loop->address, &stack,
                                                              &observation->snapshot, run, &resolver->peers)
                                           : NULL;
  if (trigger) facts.trigger = trigger;
  struct sample *sample = sample_new(frame_table(resolver), &facts, stack.frames, stack.count);
  call_clear(&facts.call);
  sample->hashes.call = hash_call(sample, &stack, &observation->snapshot);
  if (how.closely && run < stack.count) hash_dispatch(sample, &stack, &observation->snapshot, run);
  return sample;
}
