# Tests, linters and benchmarks. docs/testing.md describes them.

# Tests spend much of their time waiting, so more run at once than there are cores.
JOBS   ?= $(shell echo $$((3 * $$(nproc))))
FILTER ?= *
# scripts/check sets WERROR=-Werror.
C_OPTIONS += $(WERROR)

SANITIZED := $(BUILD)/sanitized
SANITIZE  := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
WITH_SANITIZERS := --no-print-directory BUILD=$(SANITIZED) CFLAGS='$(SANITIZE)' HARDENING=

objects_in = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)/*.c))
TEST_LIBS := -lcriterion -ljansson
TEST_OPTIONS := -Itests -DPROJECT_ROOT='"$(CURDIR)"' -DBUILD_FOLDER='"$(abspath $(BUILD))"'
# Each suite leaves SUITE.tap in RESULTS, where scripts/check adds them up.
SUITES  := browser unit e2e
RESULTS := $(BUILD)/results
CRITERION_OPTIONS = --jobs $(JOBS) --filter '$(FILTER)' --tap=$(RESULTS)/$@.tap

.PHONY: test $(SUITES)

# The browser's tests leave a core free. Some of e2e need the machine to themselves.
test:
	@$(MAKE) --keep-going browser unit; status=$$?; $(MAKE) e2e && exit $$status

$(SUITES): | $(RESULTS)
$(RESULTS):
	mkdir -p $@

# Criterion passes a test that leaks, so any sanitizer report fails the run.
unit:
	$(MAKE) $(WITH_SANITIZERS) $(SANITIZED)/unit-tests
	@rm -f $(SANITIZED)/report.*
	ASAN_OPTIONS=log_path=$(abspath $(SANITIZED))/report $(SANITIZED)/unit-tests $(CRITERION_OPTIONS); \
		status=$$?; ! cat $(SANITIZED)/report.* 2>/dev/null && exit $$status

e2e: $(BUILD)/e2e-tests $(BUILD)/pybpf
	$< $(CRITERION_OPTIONS)

# Tests ignore the status of some runs, so reports go to files, in a folder open to every user that
# tests run as. GCC's UBSan writes there only when it is linked statically.
.PHONY: e2e-sanitized
e2e-sanitized: $(BUILD)/e2e-tests | $(RESULTS)
	$(MAKE) $(WITH_SANITIZERS) LDFLAGS='-static-libasan -static-libubsan' $(SANITIZED)/pybpf
	reports=$$(mktemp -d) && chmod 1777 $$reports && trap 'rm -r $$reports' EXIT && \
		PYBPF=$(abspath $(SANITIZED))/pybpf PYBPF_SANITIZED=1 ASAN_OPTIONS=log_path=$$reports/asan \
		UBSAN_OPTIONS=log_path=$$reports/ubsan:print_stacktrace=1 $< $(CRITERION_OPTIONS); \
		status=$$?; ! cat $$reports/* 2>/dev/null && exit $$status

BENCH ?= $(patsubst tests/bench/%_bench.py,%,$(wildcard tests/bench/*_bench.py))
BENCH_PROGRAMS := $(patsubst tests/bench/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/tests/bench/%.o $(BUILD)/libpybpf.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

.PHONY: bench
bench: $(BUILD)/pybpf $(BENCH_PROGRAMS)
	@scripts/install-pythons
	@$(if $(filter labels native programs tasks watch,$(BENCH)),scripts/install-environments web-3.11 web-3.12 pytorch)
	@$(if $(filter tasks,$(BENCH)),scripts/install-environments greenlets-3.12)
	@$(if $(filter fleet store,$(BENCH)),scripts/install-clickhouse)
	@failed=; for name in $(BENCH); do began=$$(date +%s); printf '\n## %s\n' $$name; \
		PYBPF=$(abspath $<) python3 -B tests/bench/$${name}_bench.py || failed="$$failed $$name"; \
		printf '\n%s took %d s\n' $$name $$(($$(date +%s) - began)); \
	done; [ -z "$$failed" ] || { echo "Failed:$$failed" >&2; false; }

$(BUILD)/tests/%.o: C_OPTIONS += $(TEST_OPTIONS)
# Optimising the tests' own code in full takes longer than running it.
$(BUILD)/tests/unit/%.o $(BUILD)/tests/e2e/%.o: override CFLAGS += -Og

$(BUILD)/libpybpf.a: $(filter-out %/cli/main.o,$(OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/unit-tests: $(call objects_in,tests/unit)
$(BUILD)/e2e-tests: $(call objects_in,tests/e2e)
$(addprefix $(BUILD)/,unit-tests e2e-tests frameworks-tests collector-tests): \
		$(call objects_in,tests/support) $(BUILD)/libpybpf.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS) $(TEST_LIBS)

include tests/lint.mk
include tests/soak/soak.mk
include tests/browser/browser.mk
include tests/collector/collector.mk
include tests/frameworks/frameworks.mk
include tests/fuzz/fuzz.mk
include tests/kernels/kernels.mk
-include $(wildcard $(BUILD)/tests/*/*.d)
