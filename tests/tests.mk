# Tests, linters and benchmarks. docs/testing.md describes them.

JOBS   ?= $(shell nproc)
FILTER ?= *

SANITIZED := $(BUILD)/sanitized
SANITIZE  := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

objects_in = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)/*.c))
TEST_OPTIONS := -Itests -DPROJECT_ROOT='"$(CURDIR)"' -DBUILD_FOLDER='"$(abspath $(BUILD))"'
# Runs the suite $(1) and leaves its results in $(1).json.
run_suite = $(1) --jobs $(JOBS) --filter '$(FILTER)' --json=$(1).json

.PHONY: test unit e2e

test:
	$(MAKE) unit
	$(MAKE) e2e

# Criterion passes a test that leaks, so any sanitizer report fails the run.
unit:
	$(MAKE) --no-print-directory BUILD=$(SANITIZED) CFLAGS='$(SANITIZE)' HARDENING= \
		$(SANITIZED)/unit-tests
	@rm -f $(SANITIZED)/report.*
	ASAN_OPTIONS=log_path=$(abspath $(SANITIZED))/report $(call run_suite,$(SANITIZED)/unit-tests); \
		status=$$?; ! cat $(SANITIZED)/report.* 2>/dev/null && exit $$status

e2e: $(BUILD)/e2e-tests $(BUILD)/pybpf
	$(call run_suite,$<)

$(BUILD)/tests/%.o: C_OPTIONS += $(TEST_OPTIONS)

$(BUILD)/libpybpf.a: $(filter-out %/cli/main.o,$(OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/unit-tests: $(call objects_in,tests/unit)
$(BUILD)/e2e-tests: $(call objects_in,tests/e2e)
$(BUILD)/unit-tests $(BUILD)/e2e-tests: $(call objects_in,tests/support) $(BUILD)/libpybpf.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -lcriterion

-include $(wildcard $(BUILD)/tests/*/*.d)
