# `make lint` checks what changed since it last passed; FILES='a.c b.py' limits it to those files.

LINTED := $(BUILD)/lint
ALL_FILES := $(shell find .ci bpf include scripts tests user vmlinux -type f \
	-not -path '*/node_modules/*' -not -path '*/__pycache__/*' 2>/dev/null)
FILES ?= $(ALL_FILES)

# Those of the files $(2) that begin with a #! line for the interpreter $(1).
scripts_for = $(shell awk '/^\#!.*$(1)/ { print FILENAME } { nextfile }' $(2) /dev/null)
python_in = $(sort $(filter %.py,$(1)) $(call scripts_for,python,$(1)))
# Programs that tests profile are not annotated: they must also run on Python 2.7.
typed_python_in = $(filter scripts/% user/% tests/bench/% tests/soak/%,$(call python_in,$(1)))

LINTS := $(addsuffix .format,$(filter %.c %.h,$(FILES))) \
	$(addsuffix .tidy,$(filter %.c,$(FILES))) \
	$(addsuffix .includes,$(filter user/%.c user/%.h,$(FILES))) \
	$(addsuffix .shellcheck,$(call scripts_for,sh$$,$(FILES))) \
	$(if $(call python_in,$(FILES)),flake8) \
	$(if $(call typed_python_in,$(FILES)),mypy)

passed = @mkdir -p $(@D) && touch $@

.PHONY: lint $(LINTED)/flake8 $(LINTED)/mypy
lint: $(addprefix $(LINTED)/,$(LINTS))

$(LINTED)/%.format: % .clang-format
	clang-format --dry-run --Werror $<
	$(passed)

TIDY_OPTIONS = $(C_OPTIONS)
$(LINTED)/bpf/%: TIDY_OPTIONS = $(BPF_OPTIONS)
$(LINTED)/scripts/%: TIDY_OPTIONS = -O2 -isystem /usr/include/python3.11
$(LINTED)/scripts/package/%: TIDY_OPTIONS = $(C_OPTIONS)
$(LINTED)/tests/%: TIDY_OPTIONS = $(C_OPTIONS) $(TEST_OPTIONS) -isystem /usr/include/python3.11

# A pass prints only a count of the warnings in system headers.
$(LINTED)/%.tidy: % .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@$(CLANG) $(TIDY_OPTIONS) -MM -MP -MT $@ -MF $@.d $<
	clang-tidy --quiet $< -- $(TIDY_OPTIONS) >$@ 2>&1 || { cat $@; false; }

$(LINTED)/%.includes: % scripts/check-includes
	scripts/check-includes $<
	$(passed)

$(LINTED)/%.shellcheck: %
	shellcheck $<
	$(passed)

$(LINTED)/flake8:
	flake8 $(call python_in,$(FILES))

$(LINTED)/mypy:
	mypy --strict --scripts-are-modules --no-error-summary --cache-dir $@ \
		$(call typed_python_in,$(FILES))

-include $(wildcard $(patsubst %,$(LINTED)/%.tidy.d,$(FILES)))
