/* sleeper [signal]: says "ready" and sleeps in read, below a known chain of calls. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
/* Stands after a call, so that it does not become a jump. */
#define NOT_A_TAIL_CALL() __asm__ volatile("")

static char handler_stack[1 << 16];

KEPT static void wait_for_input(void)
{
    char byte;
    if (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

/* Its size varies, so only the frame pointer says where it ends. */
KEPT static void with_alloca(size_t size)
{
    volatile char *room = alloca(size);
    for (size_t i = 0; i < size; i++)
        room[i] = 0;
    wait_for_input();
    NOT_A_TAIL_CALL();
}

static inline __attribute__((always_inline)) void inlined(size_t size)
{
    with_alloca(size); /* calls with_alloca */
}

KEPT static void outer(int size)
{
    inlined(size * 100); /* calls inlined */
    NOT_A_TAIL_CALL();
}

static void handler(int number)
{
    outer(number); /* NOLINT(bugprone-signal-handler): it only reads and writes */
    NOT_A_TAIL_CALL();
}

KEPT static void interrupted(void)
{
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof(handler_stack)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    kill(getpid(), SIGUSR1);
    NOT_A_TAIL_CALL();
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        interrupted();
    else
        outer(argc);
    return 0;
}
