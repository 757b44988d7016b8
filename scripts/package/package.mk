# The static binary, installation and packages. docs/install.md describes them.

.PHONY: static
static: $(BUILD)/pybpf-static

# The group frees the archives from any order. glibc warns of each function that needs a shared library.
$(BUILD)/pybpf-static: $(OBJECTS) $(BUILD)/scripts/package/no_resolver.o
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -s -Wl,--gc-sections,-z,relro,-z,now,--fatal-warnings \
		-Wl,-Map=$@.map -o $@ $^ -Wl,--start-group $(LIBS) -Wl,--end-group
