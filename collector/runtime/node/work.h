// Names Node's own jobs, such as "crypto.pbkdf2", and those of addons.
#pragma once

#include "collector/libuv/work_name.h"

work_namer node_name_work;
