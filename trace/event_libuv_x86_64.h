#include "trace/event_libuv.h"
