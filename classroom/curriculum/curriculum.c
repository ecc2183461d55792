#include "classroom/curriculum/curriculum.h"

const struct lesson lessons[] = {
    {"order",
     "Order: nextTick, promises, timers, immediates",
     "A script sets a timeout, an immediate, a promise callback and a nextTick callback, in that order, and "
     "then prints a line. In which order do the five come out?",
     {{"Four ways to say \"later\"", "order.js",
       .explanation =
           "The script ran to its end first. Then came: {order tick promise timeout immediate}.\n\n"
           "tick and promise need no loop: they ran in {where promise}. timeout ran in {where timeout}, and "
           "immediate in {where immediate}."}},
     .moral = "After a script like this one, and after each callback from the loop, Node empties the "
              "nextTick queue and then the promise queue. "
              "Only then does the loop move on. Lesson 3 shows why the last two can swap."},

    {"phases",
     "One tick through every phase (C)",
     "A C program starts one watcher of each kind, in the reverse of the order that you might expect, and "
     "runs the loop. In which order are they called, and why does the loop then exit?",
     {{"One watcher for each phase", "phases.c",
       .explanation =
           "callback      phase, and what it asks\n"
           "on_timer      {phase on_timer}: the timer heap, for what is due\n"
           "on_written    {phase on_written}: the callbacks that libuv put off\n"
           "on_idle       {phase on_idle}: the active idle handles\n"
           "on_prepare    {phase on_prepare}: the active prepare handles\n"
           "on_readable   {phase on_readable}: epoll, for ready descriptors\n"
           "on_check      {phase on_check}: the active check handles\n"
           "on_closed     {phase on_closed}: the handles that were closed\n\n"
           "They ran as: {order on_timer on_written on_idle on_prepare on_readable on_check on_closed}. In "
           "libuv {libuv} a tick is: {phases}. [if {first_phase}=timers||Timers also get one turn before the "
           "first tick. ]Tutorials count six, with idle and prepare as one.\n\n"
           "There were {printed active before} active handles before the loop ran, and {printed active "
           "after} after."}},
     .moral = "A loop exits when no handle is active and no request or close is outstanding."},

    {"timers",
     "Timers are a lower bound",
     "When does a 100 ms timer fire if another callback is busy at the time? And which comes first, "
     "setTimeout(f, 0) or setImmediate(f)?",
     {{"A timer behind a busy callback", "late-timer.js",
       .explanation =
           "The 100 ms timer fired after {printed fired}: hog held the only thread for {took hog}."},
      {"setTimeout 0 against setImmediate", "timeout-or-immediate.js",
       .explanation =
           "From the top level the order was {order topTimeout topImmediate}. That is a race: 0 means 1 ms, "
           "and the timer wins only if libuv's clock has moved on when the loop starts. This script took "
           "{took main "
           "script}.\n\n"
           "From an I/O callback, in the {phase onStat} phase, it was {order ioTimeout ioImmediate}. That is "
           "certain, as check follows poll."}},
     .moral = "A timer promises \"not before\", never \"at\", and that only to the millisecond.",
     .timelines = true},

    {"clients",
     "One thread, two slow clients",
     "A server has one thread. Client 1 connects and says nothing for a long time. Client 2 connects later "
     "and speaks sooner. Must it wait for client 1? What does the thread do meanwhile?",
     {{"An echo server", "echo-server.js",
       .explanation =
           "They connected as {printed connected}, and were served as {printed served}. The loop slept in "
           "epoll for {asleep} of its time, watching both sockets and the listener at once.",
       .client = "slow-clients.js"}},
     .moral = "The loop serves whoever is ready. A silent connection costs a descriptor, and no thread.",
     .timelines = true},

    {"file",
     "A file read's journey",
     "What happens between fs.readFile and its callback? Does reading from a socket take the same way?",
     {{"Reading a file", "read-file.js",
       .explanation = "readFile gave the pool {requests}. For each, Node made a request object and queued "
                      "it; a worker made the blocking calls and woke the loop; and the loop called "
                      "back. onRead ran in {where onRead}.\n\n{journey}"},
      {"Reading a socket", "read-socket.js",
       .explanation = "Listening, connecting, writing and reading gave the pool {requests}. onData ran in "
                      "{where onData}."}},
     .moral = "epoll cannot watch a file, so files need threads. Network I/O never uses the pool, "
              "though looking up a host's name does."},

    {"pool",
     "The pool has four threads",
     "Eight password hashes start at the same moment, all of them asynchronous. Do they all run at once?",
     {{"The default pool", "hashes.js",
       .explanation =
           "By default the eight ran on {workers}, and one waited {pool_wait} for a thread. They ended after "
           "{printed done}."},
      {"UV_THREADPOOL_SIZE=8", "hashes.js",
       .explanation =
           "With a larger pool they ran on {workers}, and the longest wait was {pool_wait}. They ended after "
           "{printed done}, sharing this machine's {cores}.",
       .variable = "UV_THREADPOOL_SIZE=8"}},
     .moral =
         "Files, DNS lookups, zlib and crypto all queue for the same few threads. More threads can shorten "
         "the queue, but add no cores.",
     .timelines = true},

    {"sync",
     "pbkdf2Sync against pbkdf2",
     "While a server checks one user's password, another user asks for /ping, which takes no work at all. "
     "How long does the ping wait?",
     {{"pbkdf2Sync in the handler", "login-sync.js",
       .explanation = "With pbkdf2Sync the login took {printed login} and the ping {printed ping}. The loop "
                      "was held for {longest} at a stretch.",
       .client = "login-clients.js"},
      {"pbkdf2 in the handler", "login-async.js",
       .explanation = "With pbkdf2 the login took {printed login} and the ping {printed ping}. The pool had "
                      "{requests}, and the loop was held for {longest} at most.",
       .client = "login-clients.js"}},
     .moral = "The same hash is computed either way. What changes is who else has to wait for it.",
     .timelines = true},

    {"primes",
     "A primes server with a greedy client",
     "One client asks for the primes below three million. Two more then ask for those below a few thousand. "
     "No library will do this work in the pool for you: how do you keep the modest clients from waiting?",
     {{"On the loop", "primes-inline.js",
       .explanation =
           "On the loop, the greedy client waited {printed greedy} and the modest ones {printed modest}.",
       .client = "primes-clients.js"},
      {"A Worker for each request", "primes-worker.js",
       .explanation = "With a Worker each: {printed greedy}, and {printed modest}, which includes "
                      "starting a Worker.",
       .client = "primes-clients.js"},
      {"A pool of two Workers", "primes-pool.js",
       .explanation = "With a pool of Workers, started once: {printed greedy}, and {printed modest}.",
       .client = "primes-clients.js"},
      {"uv_queue_work, in C", "primes-queue-work.c",
       .explanation =
           "In C, uv_queue_work gave libuv's own pool {requests}: {printed greedy}, and {printed modest}."}},
     .moral = "Long computing belongs on another thread, and a pool spares each request the start of one.",
     .timelines = true},

    {"starvation",
     "Starvation: nextTick against setImmediate",
     "A long Fibonacci is cut into short slices, so that a 10 ms heartbeat can run between them. Does it "
     "matter whether each slice is queued with nextTick or with setImmediate?",
     {{"Cut up with nextTick", "fibonacci.js",
       .explanation = "With nextTick, {spread slice}, and the heart beat {printed beats} times in {length}.",
       .argument = "nextTick"},
      {"Cut up with setImmediate", "fibonacci.js",
       .explanation =
           "With setImmediate, {spread slice}, and the heart beat {printed beats} times in {length}.",
       .argument = "setImmediate"}},
     .moral = "Node empties the nextTick queue, new entries included, before the loop may move; so it does "
              "with promises. Only setImmediate, a timer or I/O gives the loop a turn.",
     .timelines = true},

    {"waiting",
     "Five ways to wait (C)",
     "A thread must notice which of many descriptors has become readable. What does each event cost it with "
     "10 descriptors, and with 10,000?",
     {{"read, a spin, select, poll and epoll", "waiting.c",
       .explanation =
           "Microseconds of CPU time for each event, when one comes every 2 ms:\n\n{table descriptors}\n\n"
           "A blocking read is stuck on one descriptor while another is ready. A spin burns all the time "
           "that there is. select and poll sleep, but go through the whole list on each call, and select "
           "cannot name a descriptor past 1023."}},
     .moral = "epoll keeps the list in the kernel, so it pays for what is ready, not for what is watched. "
              "kqueue does the same on macOS and the BSDs. Windows' IOCP reports finished operations instead "
              "of ready ones. libuv hides the difference."},

    {"connections",
     "Ten thousand connections (C)",
     "Ten thousand clients connect, stay connected, and now and then send a byte. What does it cost to serve "
     "them one at a time, with a process each, with a thread each, or with one event loop?",
     {{"Four echo servers", "connections.c",
       .explanation =
           "This machine's limits allow {printed clients} clients. Each server had three seconds to take "
           "them in.\n\n{table server}\n\n"
           "Memory counts pages, page tables and kernel stacks, but no sockets. Switches are the server's "
           "context switches. The times are for an answer, with 50 requests in flight."}},
     .moral = "One at a time, the first client keeps all the others out. A process or a thread gives each "
              "client a stack, and a context switch for each request. A loop needs only a descriptor."},

    {"myths",
     "What tutorials get wrong",
     "Eight things that are often said of Node's event loop. Which of them survive a run?\n\n"
     "1. nextTick waits for the next tick.\n2. One immediate runs per tick.\n3. pbkdf2Sync uses the "
     "pool.\n4. Pool results arrive in the pending phase.\n"
     "5. All I/O uses the pool.\n6. The listen callback comes from poll.\n7. Timers come first in a "
     "tick.\n8. Node has one thread.",
     {{"Each claim put to a run", "myths.js",
       .explanation = "1. \"nextTick waits for the next tick.\" [if {where timer}={where "
                      "ticked}|False|True]. It was called in {where timer}, and its callback ran in "
                      "{where ticked}.\n\n"
                      "2. \"One immediate runs per tick.\" [if {tick first}={tick second}|False|True]. One "
                      "ran in {where first}, and the next in {where second}.\n\n"
                      "3. \"pbkdf2Sync uses the pool.\" [if {kinds}=fs.stat|False|True]. It held the loop's "
                      "own thread for {took hash}. In the whole run "
                      "the pool had {requests}: {kinds}.\n\n"
                      "4. \"Pool results arrive in the pending phase.\" [if {phase "
                      "onStat}=pending|True|False]. onStat ran in {where onStat}.\n\n"
                      "5. \"All I/O uses the pool.\" [if {kinds}=fs.stat|False|True]. A socket was "
                      "connected, written and read, and the pool saw "
                      "only {kinds}. onData ran in {where onData}.\n\n"
                      "6. \"The listen callback comes from poll.\" [if {queue onListening}=I/O|True|False]. "
                      "listen is over at once, and onListening came from "
                      "the {queue onListening} queue.\n\n"
                      "7. \"Timers come first in a tick.\" [if {first_phase}=timers|True here, but false "
                      "from libuv 1.45 on|False since libuv 1.45]. In libuv {libuv} a tick "
                      "is: {phases}.\n\n"
                      "8. \"Node has one thread.\" [if {printed threads}=1|True|False]. This process had "
                      "{printed threads}. One of them runs your "
                      "JavaScript."}},
     .moral = "When a diagram and a run disagree, believe the run."},

    {"await",
     "async and await",
     "An async function prints a line, awaits a second async function that prints one too, and prints again. "
     "Its caller has set a timer, and prints when the call comes back. In which order do the five lines come "
     "out?\n\n"
     "In the run, press i to follow the call stack.",
     {{"An await returns to its caller", "await.js",
       .explanation = "The lines came out as: {lines}.\n\n"
                      "outer and inner ran at once, on top of the script. At the await, outer left the stack "
                      "and the script went on. The rest of outer came from the {queue outer resumes} queue, "
                      "in {where outer resumes}; timer ran in {where timer}."}},
     .moral = "An async function runs at once, up to its first await. That await blocks nothing: the "
              "function returns a promise, and a promise job resumes it later."},

    {"chains",
     "Promise chains",
     "Two chains hang on one fulfilled promise: a1 then a2, and b1 then b2, b3 and b4. In which order do "
     "they run? And what changes if a1 returns a promise that is already fulfilled?",
     {{"Two chains", "chains.js",
       .explanation = "The chains took turns: {lines}. Each callback's end queued the next of its chain, "
                      "behind what waited already."},
      {"a1 returns a promise", "adoption.js",
       .explanation = "With a promise returned it was: {lines}. The engine ran {engine_jobs} of its own "
                      "before a2: one to call the returned promise's then, and one to pass its value on."}},
     .moral = "A callback joins the promise queue when its promise settles, not when then is called. "
              "Adopting a promise takes two more turns."},

    {"top",
     "Diagnose a blocked server with top",
     "A shop's home page does no work, yet now and then it is slow. Two other routes are slow too: /report "
     "and /search. Which of them holds the others up, and on which line?\n\n"
     "In the terminal, t watches the shop live in 'loopscope top': wait for a stall, read its cause and "
     "line, and come back with q. The run here is one round of the same customers.",
     {{"One round of customers", "shop.js",
       .explanation = "/report took {printed report}, waiting for a timer while the loop was free. /search "
                      "took {printed search}, and the home page, asked for just after it, {printed home}. "
                      "The loop was held for {longest} at a stretch.\n\n"
                      "loopscope's finding: {finding}.",
       .client = "shop-clients.js"}},
     .moral = "A route that waits is slow by itself. A route that computes makes every other wait. Look for "
              "the stall, not for the slowest answer.",
     .timelines = true,
     .live = "shop-live.js"},
};
const size_t lesson_count = G_N_ELEMENTS(lessons);

const struct lesson *lesson_find(const char *name) {
  guint64 number;
  if (g_ascii_string_to_unsigned(name, 10, 1, lesson_count, &number, NULL)) return &lessons[number - 1];
  for (size_t i = 0; i < lesson_count; i++)
    if (g_ascii_strcasecmp(lessons[i].name, name) == 0) return &lessons[i];
  return NULL;
}

bool lesson_run_is_native(const struct lesson_run *run) {
  return g_str_has_suffix(run->program, ".c");
}
