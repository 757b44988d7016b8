/* Starts a thread that takes no signal. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

static inline bool quiet_thread_start(pthread_t *thread, size_t stack_size, void *(*run)(void *),
                                      void *context)
{
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    bool started = pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
                   pthread_create(thread, &attributes, run, context) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}
