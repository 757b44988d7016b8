# One function for each way of finding a caller, each with a frame of 16 bytes. The address after
# its call is the symbol in_NAME.
        .macro function name, directives:vararg
        .globl \name
        .type \name, @function
\name:  .cfi_startproc
        push %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        .irp directive, \directives
        \directive
        .endr
        sub $0, %rsp
        call *%rax
in_\name:
        ret
        .cfi_endproc
        .size \name, . - \name
        .endm

        .text
        function _PyEval_EvalFrameDefault, nop
        function by_frame_pointer, ".cfi_def_cfa_register %rbp"
        function outermost, ".cfi_undefined %rip"
        function signalled, .cfi_signal_frame, ".cfi_register %rbx, %rax", ".cfi_val_offset %r12, 8"
# The CFA is rsp + 8 + ((rip & 15) >= 0) << 3, as in a PLT.
        function by_expression, ".cfi_escape 15, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x30, 0x2a, 0x33, 0x24, 0x22"
# rbx is saved at *rsp + (2 * 4 - 1 | 1) + 8, and r12 is rsp.
        function by_arithmetic, ".cfi_escape 16, 3, 17, 0x77, 0, 6, 8, 2, 0x34, 0x1e, 0x31, 0x1c, 0x31, 0x21, 0x22, 0x23, 8, 0x30, 0x13, 0x96", ".cfi_escape 22, 12, 3, 0x92, 7, 0"

        .globl without_rule
        .type without_rule, @function
without_rule:
        call outermost@PLT
in_without_rule:
        ret
        .size without_rule, . - without_rule
