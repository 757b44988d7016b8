/* The few kernel types that the BPF programs are relocated against. */
#pragma once

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* A descriptor of a small BTF file that has just those, or -1. */
int kernel_types_extract(void);
