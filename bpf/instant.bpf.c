/* Copies a list of pages, if it has interrupted the thread that they are wanted of. It knows
 * nothing of Python or of the kernel's structs, and so loads in a fraction of the sampler's time.
 */
#include "instant_copy.h"

#ifdef __TARGET_ARCH_x86
#include "cpu_x86_64.h"
#else
#include "cpu_aarch64.h"
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Without them the program also loads on Linux 5.10. */
const volatile bool wants_registers;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct instant_copy));
} copies SEC(".maps");

/* Global, so that the verifier checks one batch and not all. */
__noinline int copy_batch(__u64 batch)
{
    struct instant_copy *copy = bpf_map_lookup_elem(&copies, &(__u32){0});
    __u64 first = batch % INSTANT_BATCH * INSTANT_BATCH;
#pragma clang loop unroll(disable)
    for (__u64 i = 0; copy && i < INSTANT_BATCH && first + i < copy->count; i++)
        copy->is_readable[first + i] = !bpf_probe_read_user(
            copy->pages[first + i], INSTANT_PAGE_SIZE, (const void *)copy->addresses[first + i]);
    return 0;
}

SEC("raw_tp")
int copy_instant(void)
{
    struct instant_copy *copy = bpf_map_lookup_elem(&copies, &(__u32){0});
    struct bpf_pidns_info ids;
    if (!copy ||
        bpf_get_ns_current_pid_tgid(copy->namespace_device, copy->namespace_inode, &ids,
                                    sizeof(ids)) ||
        ids.pid != copy->tid)
        return false;
    if (wants_registers) {
        const void *saved = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
        cpu_user_registers(saved, &copy->registers);
        cpu_system_call(saved, &copy->call);
    }
#pragma clang loop unroll(disable)
    for (int batch = 0; batch < INSTANT_BATCH; batch++)
        copy_batch(batch);
    return true;
}
