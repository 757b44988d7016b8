/* What a descriptor led to as a wait on it began: the bytes of a RANGE_DESCRIPTOR. */
#pragma once

#include "types.h"

#define DESCRIPTOR_CALLS 512 /* the numbers of system calls that are of interest are lower */
#define DESCRIPTOR_NAMES_MOST 1024
#define DESCRIPTOR_NAME_SIZE 256

/* Where a system call has its one descriptor. */
enum descriptor_place {
    DESCRIPTOR_NOWHERE,
    DESCRIPTOR_IN_ARGUMENT, /* the first */
    DESCRIPTOR_IN_POLLFD,   /* if there is only one of them */
};

enum descriptor_kind {
    DESCRIPTOR_FILE,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_SOCKET,
};

struct descriptor_copy {
    __u8 kind; /* enum descriptor_kind */
    __u8 is_deleted;
    __u8 is_accepted; /* or listening */
    __u8 unused;
    __u16 family;
    __u16 protocol;
    __u16 local_port;
    __u16 peer_port; /* in network order */
    __u32 size;      /* of `names`, after which the range ends */
    __u8 local[16], peer[16];
    /* A path's components, innermost first, each with a NUL. Or a Unix socket's address. */
    char names[DESCRIPTOR_NAMES_MOST + DESCRIPTOR_NAME_SIZE];
};
