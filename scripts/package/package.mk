# The static binary, installation and packages. docs/install.md describes them.

PACKAGE := scripts/package
PREFIX  ?= /usr/local
# `make install STATIC=1` installs the static binary, and LINKS='py-spy pyflame' adds those names.
STATIC :=
LINKS  :=

.PHONY: static install uninstall deb wheel test-packages test-schedules

static: $(BUILD)/pybpf-static $(BUILD)/pybpf-static.NOTICES

# From 0.189, libelf may need zstd, whose archive then comes with it.
STATIC_LIBS = $(LIBS) $(if $(filter /%,$(shell $(CC) -print-file-name=libzstd.a)),-lzstd)

# The group frees the archives from any order. glibc warns of each function that needs a shared
# library, so warnings are fatal.
$(BUILD)/pybpf-static: $(OBJECTS) $(BUILD)/$(PACKAGE)/no_resolver.o
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -s -Wl,--gc-sections,-z,relro,-z,now,--fatal-warnings \
		-Wl,-Map=$@.map -o $@ $^ -Wl,--start-group $(STATIC_LIBS) -Wl,--end-group

NOTICE_SOURCES := LICENSE $(addprefix $(PACKAGE)/,notices libraries.txt)
$(BUILD)/pybpf-static.NOTICES: $(BUILD)/pybpf-static $(NOTICE_SOURCES)
	$(PACKAGE)/notices $<.map > $@
$(BUILD)/pybpf.NOTICES: $(NOTICE_SOURCES)
	@mkdir -p $(@D)
	$(PACKAGE)/notices > $@

$(BUILD)/man-commands: $(BUILD)/$(PACKAGE)/man_commands.o $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/pybpf.1: $(PACKAGE)/pybpf.1.in $(BUILD)/man-commands
	$(BUILD)/man-commands > $@.commands
	sed -e 's/@VERSION@/$(VERSION)/' -e '/@COMMANDS@/{r $@.commands' -e 'd}' $< > $@

$(BUILD)/completions.%: $(BUILD)/pybpf
	$< completions $* > $@

PROGRAM := $(BUILD)/pybpf$(if $(STATIC),-static)
MANUALS := $(BUILD)/pybpf.1 $(addprefix $(BUILD)/completions.,bash zsh fish)

ROOT     = $(DESTDIR)$(PREFIX)
DOC      = share/doc/pybpf
MAN      = share/man/man1/pybpf.1
FOR_BASH = share/bash-completion/completions/pybpf
FOR_ZSH  = share/zsh/site-functions/_pybpf
FOR_FISH = share/fish/vendor_completions.d/pybpf.fish
is_ours  = [ "$$(readlink "$(ROOT)/bin/$(1)")" = pybpf ]

install: $(PROGRAM) $(PROGRAM).NOTICES $(MANUALS)
	$(if $(filter-out py-spy pyflame,$(LINKS)),$(error LINKS takes py-spy and pyflame))
	install -D -m 755 $(PROGRAM) "$(ROOT)/bin/pybpf"
	install -D -m 644 $(BUILD)/pybpf.1 "$(ROOT)/$(MAN)"
	install -D -m 644 $(BUILD)/completions.bash "$(ROOT)/$(FOR_BASH)"
	install -D -m 644 $(BUILD)/completions.zsh "$(ROOT)/$(FOR_ZSH)"
	install -D -m 644 $(BUILD)/completions.fish "$(ROOT)/$(FOR_FISH)"
	install -D -m 644 $(PROGRAM).NOTICES "$(ROOT)/$(DOC)/NOTICES"
	install -D -m 644 -t "$(ROOT)/$(DOC)" README.md CHANGELOG.md LICENSE
	install -D -m 644 -t "$(ROOT)/$(DOC)/docs" docs/*
	install -D -m 644 -t "$(ROOT)/$(DOC)/examples" \
		$(addprefix scripts/,pybpf.cron pybpf.service Dockerfile daemonset.yaml)
	sed -i 's|/usr/local/bin|$(PREFIX)/bin|' "$(ROOT)/$(DOC)"/examples/*
	for name in $(LINKS); do $(call is_ours,$$name) || ln -sT pybpf "$(ROOT)/bin/$$name" || exit; done

uninstall:
	for name in py-spy pyflame; do ! $(call is_ours,$$name) || rm "$(ROOT)/bin/$$name"; done
	rm -f $(foreach file,bin/pybpf $(MAN) $(FOR_BASH) $(FOR_ZSH) $(FOR_FISH),"$(ROOT)/$(file)")
	rm -rf "$(ROOT)/$(DOC)"

deb: $(BUILD)/pybpf $(BUILD)/pybpf.NOTICES $(MANUALS)
	rm -rf $(BUILD)/deb
	$(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/pybpf STATIC= LINKS=
	$(PACKAGE)/build-deb $(VERSION) $(BUILD)/deb $(BUILD)/dist

wheel: static $(MANUALS)
	BUILD=$(BUILD) python3 -B $(PACKAGE)/backend.py $(BUILD)/dist

# `make e2e` holds the man page to the help.
e2e e2e-sanitized: $(BUILD)/pybpf.1

$(BUILD)/package-tests: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/packages/*.c tests/support/*.c)) \
		$(BUILD)/libpybpf.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(TEST_LIBS)

# One test at a time, since they run make in this tree.
test-packages:
	scripts/install-packages build package
	scripts/install-environments kubernetes-3.12
	$(MAKE) deb wheel $(BUILD)/package-tests
	BUILD=$(BUILD) MAKEFLAGS= $(BUILD)/package-tests --jobs 1 --filter '$(FILTER)'

# The package under real cron and systemd, and the DaemonSet's container, in a guest.
GUESTS ?= /var/cache/pybpf/guests
SCHEDULES_GUEST := $(GUESTS)/linux-bookworm-amd64 $(GUESTS)/installed-bookworm.cpio
test-schedules:
	scripts/install-packages build package schedules
	scripts/install-environments kubernetes-3.12
	$(MAKE) deb static $(SCHEDULES_GUEST)
	tests/packages/guest/boot $(SCHEDULES_GUEST) $(BUILD)/dist/pybpf_$(VERSION)_amd64.deb \
		$(BUILD) $(CHECKS)
$(GUESTS)/installed-bookworm.cpio: tests/packages/guest/build
	$< $@

-include $(wildcard $(BUILD)/$(PACKAGE)/*.d)
