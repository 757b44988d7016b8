# `make lint` checks what changed since it last passed; FILES='a.c b.py' limits it to those files.

# The static analyzer leaves a function after this many steps. A function with a few loops takes all
# it is given, and clang's own 225000 costs five times as much and reaches hardly any more code.
ANALYZER_NODES ?= 25000

LINTED := $(BUILD)/lint/$(ANALYZER_NODES)
ALL_FILES := $(shell find .ci bpf include scripts tests user vmlinux -type f \
	-not -path '*/node_modules/*' -not -path '*/__pycache__/*' 2>/dev/null)
FILES ?= $(ALL_FILES)

# Those of the files $(2) that begin with a #! line for the interpreter $(1).
scripts_for = $(shell awk '/^\#!.*$(1)/ { print FILENAME } { nextfile }' $(2) /dev/null)
python_in = $(sort $(filter %.py,$(1)) $(call scripts_for,python,$(1)))
# Programs that tests profile are not annotated: they must also run on Python 2.7.
typed_python_in = $(filter scripts/% user/% tests/bench/% tests/soak/%,$(call python_in,$(1)))

LINTS := $(if $(filter %.c %.h,$(FILES)),format) \
	$(addsuffix .tidy,$(filter %.c,$(FILES))) \
	$(addsuffix .includes,$(filter user/%.c user/%.h,$(FILES))) \
	$(if $(filter user/%.c user/%.h,$(FILES)),modules) \
	$(addsuffix .shellcheck,$(call scripts_for,sh$$,$(FILES))) \
	$(if $(call python_in,$(FILES)),flake8) \
	$(if $(call typed_python_in,$(FILES)),mypy)

passed = @mkdir -p $(@D) && touch $@

.PHONY: lint $(LINTED)/modules $(LINTED)/format $(LINTED)/flake8 $(LINTED)/mypy
lint: $(addprefix $(LINTED)/,$(LINTS))

$(LINTED)/format:
	@clang-format --dry-run --Werror $(filter %.c %.h,$(FILES))

TIDY_OPTIONS = $(C_OPTIONS)
$(LINTED)/bpf/%: TIDY_OPTIONS = $(BPF_OPTIONS)
$(LINTED)/scripts/%: TIDY_OPTIONS = -O2 -isystem /usr/include/python3.11
$(LINTED)/scripts/package/%: TIDY_OPTIONS = $(C_OPTIONS)
$(LINTED)/tests/%: TIDY_OPTIONS = $(C_OPTIONS) $(TEST_OPTIONS) -isystem /usr/include/python3.11

# A pass prints only a count of the warnings in system headers. clang-tidy drops -MD, but
# not its long form.
$(LINTED)/%.tidy: % .clang-tidy tests/.clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_OPTIONS) -Wp,-dependency-file,$@.d,-MT,$@,-MP \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES) >$@ 2>&1 || { cat $@; false; }

$(LINTED)/%.includes: % scripts/check-includes
	scripts/check-includes $<
	$(passed)

$(LINTED)/modules:
	scripts/check-modules

$(LINTED)/%.shellcheck: %
	shellcheck $<
	$(passed)

$(LINTED)/flake8:
	flake8 $(call python_in,$(FILES))

$(LINTED)/mypy:
	mypy --strict --scripts-are-modules --no-error-summary --cache-dir $@ \
		$(call typed_python_in,$(FILES))

# Another make may be writing these: scripts/check lints beside the tests.
ifneq ($(filter lint,$(MAKECMDGOALS)),)
-include $(wildcard $(patsubst %,$(LINTED)/%.tidy.d,$(FILES)))
endif
