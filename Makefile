# `make` builds build/pybpf. The targets for tests, linters and benchmarks are in tests/tests.mk.

VERSION := 0.1.0
BUILD   ?= build
CLANG   ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS  ?= -O2 -g
ARCH    := $(shell $(CC) -dumpmachine | cut -d- -f1)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
C_OPTIONS := -std=gnu11 -D_GNU_SOURCE -DPYBPF_VERSION='"$(VERSION)"' -Iuser -Iinclude \
	-isystem $(BUILD)/gen $(WARNINGS)
HARDENING := -fstack-protector-strong -D_FORTIFY_SOURCE=2
BPF_OPTIONS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter \
	-D__TARGET_ARCH_$(subst x86_64,x86,$(subst aarch64,arm64,$(ARCH))) \
	-Iinclude -Ivmlinux -Ivmlinux/$(ARCH) -fdebug-compilation-dir=.

LIBS := -lbpf -ldw -lelf -liberty -llzma -lz -lprotobuf-c -levent_extra -levent_core \
	-lncursesw -ltinfo -lunistring -lm -pthread

PROTOS    := $(wildcard user/*/*.proto user/*/*/*.proto)
PROTO_C   := $(PROTOS:user/%.proto=$(BUILD)/gen/%.pb-c.c)
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/gen/%.skel.h,$(wildcard bpf/*.bpf.c))
GENERATED := $(PROTO_C) $(SKELETONS) $(BUILD)/gen/fallback_terminfo.h
SOURCES   := $(wildcard user/*/*.c user/*/*/*.c)
OBJECTS   := $(SOURCES:%.c=$(BUILD)/%.o) $(PROTO_C:.c=.o)
# Files that EMBED_FILE (base/util.h) puts into the binary.
ASSETS    := $(wildcard user/*/assets/*.* user/*/assets/*/* user/*/*/*.sql)

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/pybpf

$(BUILD)/pybpf: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,-z,relro,-z,now -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(C_OPTIONS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(patsubst %.c,$(BUILD)/%.o,$(shell grep -l '^EMBED_FILE' $(SOURCES))): $(ASSETS)

$(BUILD)/gen/%.pb-c.c: user/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=user --c_out=$(BUILD)/gen $<

$(BUILD)/gen/%.pb-c.o: $(BUILD)/gen/%.pb-c.c
	$(CC) -I$(BUILD)/gen $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/gen/fallback_terminfo.h: user/tui/fallback.terminfo
	@mkdir -p $(@D)
	entry=$$(tic -I -0 -q -Q1 $<) && echo "#define FALLBACK_TERMINFO \"$$entry\"" > $@

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_OPTIONS) -MD -MP -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf > $@

clean:
	rm -rf $(BUILD)

include scripts/package/package.mk
-include tests/tests.mk
-include $(OBJECTS:.o=.d) $(wildcard $(BUILD)/bpf/*.d)
