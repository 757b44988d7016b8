# Tests with libraries that are too many or too large for `make test`.

# For scripts/install-environments: what `make test` needs, and what these tests need too.
ENVIRONMENTS :=
ENVIRONMENTS += frameworks-3.12
ENVIRONMENTS += greenlets_alone-3.12

MORE_ENVIRONMENTS := pytorch web-3.12
MORE_ENVIRONMENTS += frameworks-3.14 frameworks-3.14t frameworks-3.15 frameworks_2-3.13 \
	frameworks_3-3.10 frameworks_3-3.11 frameworks_4-3.8 frameworks_4-3.9
MORE_ENVIRONMENTS += titles-3.12
MORE_ENVIRONMENTS += pools-3.12 pandas-3.12
MORE_ENVIRONMENTS += greenlets_2-3.10 greenlets-3.12 greenlets-3.14 greenlets_unfit-3.9 \
	greenlets_unfit-3.12 $(addprefix greenlets_alone-,3.8 3.9 3.11 3.13 3.14t 3.15) \
	$(addprefix greenlets_earlier-,3.8 3.11 3.12 3.13 3.14)

.PHONY: environments test-frameworks
environments:
	@scripts/install-environments $(ENVIRONMENTS)

test-frameworks: $(BUILD)/frameworks-tests $(BUILD)/pybpf | $(RESULTS)
	@scripts/install-environments $(ENVIRONMENTS) $(MORE_ENVIRONMENTS)
	$(BUILD)/frameworks-tests $(CRITERION_OPTIONS)

$(BUILD)/frameworks-tests: $(call objects_in,tests/frameworks)
