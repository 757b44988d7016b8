/* The descriptors that a thread in poll, select or epoll waits on. */
#pragma once

#include "proc/memory.h"
#include "snapshot.h"

#define POLLED_LISTED_MOST 8

struct polled {
    int fds[POLLED_LISTED_MOST]; /* the first of them */
    size_t listed, count;
    bool is_cut; /* there may be more than `count` */
};

/* Empty for any other call. It holds only if the thread is still in the call afterwards. */
struct polled polled_read(pid_t tid, const struct system_call *call, struct memory *memory);
