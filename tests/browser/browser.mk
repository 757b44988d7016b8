# Everything that needs Node.js: the tests in Chromium, and the linters of JavaScript.

NODE_MODULES := tests/browser/node_modules
NODE_TOOLS   := $(NODE_MODULES)/.package-lock.json

$(NODE_TOOLS): tests/browser/package-lock.json
	npm ci --prefix tests/browser --ignore-scripts --no-audit --no-fund --loglevel error

browser: $(BUILD)/pybpf $(NODE_TOOLS)
	PYBPF=$(abspath $<) node --test --test-reporter=spec --test-reporter-destination=stdout \
		--test-reporter=tap --test-reporter-destination=$(RESULTS)/$@.tap tests/browser/*.test.js

.PHONY: test-explorer
test-explorer: $(BUILD)/pybpf $(NODE_TOOLS)
	PYBPF=$(abspath $<) EXPLORE_ON=store node --test tests/browser/explorer.test.js
	PYBPF=$(abspath $<) EXPLORE_ON=clickhouse node --test tests/browser/explorer.test.js

.PHONY: node-tools
bench node-tools: $(NODE_TOOLS)

JAVASCRIPT := $(filter %.js,$(FILES))
PRETTY     := $(filter user/web/assets/% tests/%.js,$(FILES))

.PHONY: eslint tsc prettier
lint: $(if $(JAVASCRIPT),eslint tsc) $(if $(PRETTY),prettier)

eslint: $(NODE_TOOLS)
	$(NODE_MODULES)/.bin/eslint --config tests/browser/eslint.config.js $(JAVASCRIPT)

tsc: $(NODE_TOOLS)
	$(NODE_MODULES)/.bin/tsc --project tests/browser

prettier: $(NODE_TOOLS)
	$(NODE_MODULES)/.bin/prettier --check --log-level warn --print-width 100 $(PRETTY)
