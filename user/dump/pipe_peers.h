/* The processes at the other end of each pipe that a thread waits on. */
#pragma once

#include "dump/dump.h"

/* One search serves the whole dump. */
void pipe_peers_find(struct dump *dump);

struct dump_peer dump_name_peer(struct dump *dump, pid_t pid);
