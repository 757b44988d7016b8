# `make soak` records a busy host for MINUTES. docs/limits.md describes it.

MINUTES ?= 30

.PHONY: soak
soak: $(BUILD)/pybpf
	rm -rf $(BUILD)/soak
	python3 -B tests/soak/soak.py $(abspath $<) $(MINUTES) $(BUILD)/soak
