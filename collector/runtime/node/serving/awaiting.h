// Follows a promise to the code that waits for it, and on to whatever waits for that.
#pragma once

#include "collector/runtime/node/serving/clues.h"
#include "collector/runtime/node/v8/code.h"

#define MAX_AWAITING 48

struct awaiting {
  size_t count;
  struct awaiting_call {
    struct v8_call call;
    bool handler;         // given to `then`, and so yet to start
  } calls[MAX_AWAITING];  // nearest first
};

// Appends to `awaiting`, and adds the requests that the waiting code is serving to `clues`. Where several
// wait for one promise, the calls are those of the first to have awaited it.
void awaiting_follow(struct awaiting *awaiting, struct clues *clues, struct v8_object promise);
