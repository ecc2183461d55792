// The two halves of the search for a libuv's sites. Each adds all of its sites or none.
#pragma once

#include "collector/libuv/code_flow.h"
#include "collector/libuv/sites.h"

bool find_phase_sites(struct libuv *libuv, const struct code *run);
bool find_pool_sites(struct libuv *libuv);

// NULL if there is no room.
struct site *add_site(struct libuv *libuv, enum site_kind kind, const struct instruction *instruction);
