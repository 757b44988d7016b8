# Tests against the OpenTelemetry Collector's own receiver, which is too large for `make test`.

RECEIVER := tests/collector/receiver

.PHONY: test-collector
test-collector: $(BUILD)/collector-tests $(BUILD)/otlp-receiver $(BUILD)/pybpf | $(RESULTS)
	$< $(CRITERION_OPTIONS)

$(BUILD)/collector-tests: $(call objects_in,tests/collector)

$(BUILD)/otlp-receiver: $(wildcard $(RECEIVER)/*)
	changes=$$(gofmt -d $(RECEIVER)) && [ -z "$$changes" ] || { echo "$$changes"; false; }
	cd $(RECEIVER) && go vet . && go build -o $(abspath $@) .
