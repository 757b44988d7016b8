/* The few kernel types that the BPF programs are relocated against. */
#pragma once

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* A descriptor of a small BTF file that has just those, or -1. libbpf would otherwise copy, index
 * and search all of the kernel's, which takes longer than the rest of pybpf's start. */
int kernel_types_extract(void);
