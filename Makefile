# SPDX-License-Identifier: BSD-2-Clause
BUILD ?= build
PREFIX ?= /usr/local
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
ARCH := x86_64
CLANG ?= clang
# Ubuntu's bpftool on PATH is a wrapper that only works with the running kernel's own package.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool) \
	$(shell PATH="$$PATH:/usr/sbin" command -v bpftool) bpftool)
LIBRARIES := libbpf libelf libdw capstone jansson ncursesw sqlite3 libprotobuf-c zlib \
	libevent_core libevent_extra

ifneq ($(MAKECMDGOALS),clean)
ifneq ($(shell pkg-config --print-errors --exists 'libbpf >= 1.1' $(LIBRARIES) && echo found),found)
$(error a library is missing or too old; on Debian or Ubuntu, run: sudo scripts/setup build)
endif
endif

CFLAGS ?= -O2 -g
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
WARNINGS := -Wall -Wextra -Werror
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) -Iuser -Ibpf -isystem $(BUILD)/gen \
	$(LIBRARY_CFLAGS) $(CPPFLAGS) $(CFLAGS)
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES)))
LDLIBS := $(shell pkg-config --libs $(LIBRARIES)) -pthread -lm
STATIC_LDLIBS = $(shell pkg-config --static --libs $(LIBRARIES)) -pthread -lm
BPF_CFLAGS := -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -D__TARGET_ARCH_x86 -Ibpf -Ivmlinux/$(ARCH) \
	-idirafter /usr/include/$(ARCH)-linux-gnu

SOURCES := $(wildcard user/*/*.c user/*/*.S)
PPROF := $(BUILD)/gen/pprof.pb-c
OBJECTS := $(SOURCES:%=$(BUILD)/%.o) $(PPROF).o
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/gen/%.skel.h,$(wildcard bpf/*.bpf.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))
FUZZED_SOURCES := $(wildcard $(patsubst %,user/%/*.c,util target python sites heap)) \
	user/output/format.c user/model/catalog.c user/model/names.c
NO_COMPARISONS := -fno-sanitize-coverage=trace-cmp
TIDY := $(patsubst %.c,$(BUILD)/%.tidy,$(wildcard user/*.c user/*/*.c bpf/*.bpf.c))
BENCH ?= $(filter-out tests/bench/_%,$(wildcard tests/bench/*.py))

ifeq ($(V),1)
say =
else
Q := @
say = $(if $(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-6s %s\n' $(1) $@)
endif

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all static install uninstall deb unit sanitize fuzzers tidy bench clean

all: $(BUILD)/objsnoop
static: $(BUILD)/objsnoop-static

$(BUILD)/objsnoop: $(BUILD)/user/main.c.o $(BUILD)/libobjsnoop.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/objsnoop-static: $(BUILD)/user/main.c.o $(BUILD)/libobjsnoop.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections -o $@ $^ $(STATIC_LDLIBS)

$(BUILD)/libobjsnoop.a: $(OBJECTS)
	$(call say,AR)
	$(Q)$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/%.o: % | $(SKELETONS)
	$(call say,CC)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/user/recording/writer.c.o: user/recording/schema.sql
$(BUILD)/user/output/html.c.o: $(wildcard user/output/page/*)
$(BUILD)/user/output/pprof.c.o: $(PPROF).c

$(PPROF).c: user/output/pprof.proto
	$(call say,PROTO)
	$(Q)mkdir -p $(@D) && protoc-c -I$(<D) --c_out=$(@D) $<

$(PPROF).o: $(PPROF).c
	$(call say,CC)
	$(Q)$(CC) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	$(call say,BPF)
	$(Q)mkdir -p $(@D) && $(CLANG) $(BPF_CFLAGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(Q)$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(call say,SKEL)
	$(Q)mkdir -p $(@D) && echo '/* NOLINTBEGIN */' > $@
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf >> $@ && echo '/* NOLINTEND */' >> $@

$(BUILD)/unit/%: $(BUILD)/tests/unit/%.c.o $(BUILD)/libobjsnoop.a
	$(call say,LINK)
	$(Q)mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

unit: $(UNIT_TESTS)
	$(Q)set -e; for test in $^; do $$test; done

sanitize:
	$(Q)$(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g $(SANITIZERS)' unit

# They need no BPF, and only the parts that read a target's files and memory.
fuzzers:
	$(Q)$(MAKE) BUILD=$(BUILD)/fuzz CC=$(CLANG) WARNINGS= SKELETONS= CPPFLAGS=-DMEMORY_PAGES=16UL \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link $(NO_COMPARISONS)' \
		SOURCES="$$(grep -L skel.h $(FUZZED_SOURCES) | xargs)" \
		$(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*_fuzz.c))

$(BUILD)/%_fuzz: $(BUILD)/tests/fuzz/%_fuzz.c.o $(BUILD)/libobjsnoop.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LDLIBS)

tidy: $(TIDY)

$(BUILD)/user/%.tidy: $(BUILD)/user/%.c.o .clang-tidy
	$(Q)clang-tidy --quiet user/$*.c -- $(ALL_CFLAGS) -fno-caret-diagnostics && touch $@

$(BUILD)/bpf/%.tidy: $(BUILD)/bpf/%.o .clang-tidy
	$(Q)clang-tidy --quiet bpf/$*.c -- $(BPF_CFLAGS) -fno-caret-diagnostics && touch $@

bench: $(BUILD)/objsnoop
	$(Q)status=0; for script in $(BENCH); do \
		OBJSNOOP=$< PYTHONPATH=tests/e2e /usr/bin/python3 -B -u $$script || status=1; \
	done; exit $$status

$(BUILD)/share/objsnoop.1: $(BUILD)/objsnoop
	$(Q)mkdir -p $(@D) && $< --man > $@

$(BUILD)/share/objsnoop.%sh: $(BUILD)/objsnoop
	$(Q)mkdir -p $(@D) && $< --completions $*sh > $@

DEST = $(DESTDIR)$(PREFIX)
MAN_PAGE = "$(DEST)/share/man/man1/objsnoop.1"
BASH_SCRIPT = "$(DEST)/share/bash-completion/completions/objsnoop"
ZSH_SCRIPT = "$(DESTDIR)$(ZSH_COMPLETIONS)/_objsnoop"
FISH_SCRIPT = "$(DEST)/share/fish/vendor_completions.d/objsnoop.fish"

install: $(BUILD)/objsnoop $(addprefix $(BUILD)/share/objsnoop.,1 bash zsh fish)
	$(Q)install -D -m 755 $< "$(DEST)/bin/objsnoop"
	$(Q)install -D -m 644 $(BUILD)/share/objsnoop.1 $(MAN_PAGE)
	$(Q)install -D -m 644 $(BUILD)/share/objsnoop.bash $(BASH_SCRIPT)
	$(Q)install -D -m 644 $(BUILD)/share/objsnoop.zsh $(ZSH_SCRIPT)
	$(Q)install -D -m 644 $(BUILD)/share/objsnoop.fish $(FISH_SCRIPT)
	$(Q)install -D -m 644 -t "$(DEST)/share/doc/objsnoop" LICENSE $(wildcard README.md docs/*.md)
	$(Q)find docs/examples -type f ! -name '*.pyc' \
		-exec install -D -m 644 -t "$(DEST)/share/doc/objsnoop/examples" {} +

uninstall:
	$(Q)$(RM) -r "$(DEST)/bin/objsnoop" "$(DEST)/share/doc/objsnoop" \
		$(MAN_PAGE) $(BASH_SCRIPT) $(ZSH_SCRIPT) $(FISH_SCRIPT)

deb: $(BUILD)/objsnoop
	$(Q)$(RM) -r $(BUILD)/deb $(BUILD)/objsnoop_*.deb
	$(Q)$(MAKE) -s install DESTDIR=$(BUILD)/deb/root PREFIX=/usr \
		ZSH_COMPLETIONS=/usr/share/zsh/vendor-completions
	$(Q)scripts/make-deb $(BUILD)/deb && ls $(BUILD)/objsnoop_*.deb

clean:
	$(RM) -r $(BUILD)

include user/gate/resident/resident.mk
-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d)
