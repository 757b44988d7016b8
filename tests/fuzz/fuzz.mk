# `make fuzz` and `make fuzz-coverage`. docs/testing.md describes them.

FUZZERS      ?= code core elf fleet folded frames greenlets heap otlp pprof procfs snapshots tasks text unwind values
FUZZ_SECONDS ?= 600
FUZZED       := $(BUILD)/fuzz

HARNESSES := $(filter-out %/main.o,$(call objects_in,tests/fuzz))
STAND_INS := $(foreach name,open fopen readlink lookup_open http_post nanosleep,-Xlinker --wrap=$(name))

# For tests/unit/fuzz_cases.c.
$(BUILD)/unit-tests: $(HARNESSES)
$(BUILD)/unit-tests: LDFLAGS += $(STAND_INS)

# Only the parsers' branches are to guide the search.
$(BUILD)/tests/fuzz/%.o: override CFLAGS := $(filter-out -fsanitize=fuzzer-no-link,$(CFLAGS))

$(BUILD)/fuzzer: $(BUILD)/tests/fuzz/main.o $(HARNESSES) $(BUILD)/libpybpf.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(STAND_INS) -fsanitize=fuzzer -o $@ $^ $(LIBS) -ljansson

$(BUILD)/capture: $(BUILD)/tests/fuzz/seeds/capture.o $(HARNESSES) $(BUILD)/libpybpf.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(STAND_INS) -o $@ $^ $(LIBS) -ljansson

.PHONY: fuzz fuzz-coverage fuzz-programs $(addprefix fuzz-,$(FUZZERS))
fuzz-programs:
	$(MAKE) --no-print-directory BUILD=$(FUZZED) CC=$(CLANG) HARDENING= \
		CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' $(FUZZED)/fuzzer $(FUZZED)/capture

$(FUZZED)/seeds: $(wildcard tests/fuzz/seeds/*) | fuzz-programs $(BUILD)/pybpf
	rm -rf $@ $@.new
	python3 -B tests/fuzz/seeds/generate.py $@.new $(BUILD)/pybpf $(FUZZED)/capture
	mv $@.new $@

fuzz: $(addprefix fuzz-,$(FUZZERS))
$(addprefix fuzz-,$(FUZZERS)): fuzz-%: fuzz-programs $(FUZZED)/seeds
	@tests/fuzz/run $(FUZZED) $* $(FUZZ_SECONDS) $(FUZZ_FLAGS)

fuzz-coverage: $(FUZZED)/seeds
	$(MAKE) --no-print-directory BUILD=$(FUZZED)/counted CC=$(CLANG) HARDENING= \
		CFLAGS='-fprofile-instr-generate -fcoverage-mapping' $(FUZZED)/counted/fuzzer
	@tests/fuzz/coverage $(FUZZED) $(FUZZERS)

-include $(wildcard $(BUILD)/tests/fuzz/seeds/*.d)
