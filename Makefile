# SPDX-License-Identifier: BSD-2-Clause
BUILD ?= build
ARCH := x86_64
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell PATH="$$PATH:/usr/sbin" command -v bpftool) bpftool)
LIBRARIES := libbpf libelf libdw capstone jansson ncursesw sqlite3 libprotobuf-c zlib \
	libevent_core libevent_extra

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) -Iuser -Ibpf -isystem $(BUILD)/gen \
	$(LIBRARY_CFLAGS) $(CPPFLAGS) $(CFLAGS)
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES)))
LDLIBS := $(shell pkg-config --libs $(LIBRARIES)) -pthread -lm
BPF_CFLAGS := -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -D__TARGET_ARCH_x86 -Ibpf -Ivmlinux/$(ARCH) \
	-idirafter /usr/include/$(ARCH)-linux-gnu

SOURCES := $(wildcard user/*/*.c user/*/*.S)
OBJECTS := $(SOURCES:%=$(BUILD)/%.o)
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/gen/%.skel.h,$(wildcard bpf/*.bpf.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))

ifeq ($(V),1)
say =
else
Q := @
say = @printf '  %-6s %s\n' $(1) $@
endif

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all unit clean

all: $(BUILD)/objsnoop

$(BUILD)/objsnoop: $(BUILD)/user/main.c.o $(BUILD)/libobjsnoop.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/libobjsnoop.a: $(OBJECTS)
	$(call say,AR)
	$(Q)$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/%.o: % | $(SKELETONS)
	$(call say,CC)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	$(call say,BPF)
	$(Q)mkdir -p $(@D) && $(CLANG) $(BPF_CFLAGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(Q)$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(call say,SKEL)
	$(Q)mkdir -p $(@D) && $(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(BUILD)/unit/%: $(BUILD)/tests/unit/%.c.o $(BUILD)/libobjsnoop.a
	$(call say,LINK)
	$(Q)mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

unit: $(UNIT_TESTS)
	$(Q)set -e; for test in $^; do $$test; done

clean:
	$(RM) -r $(BUILD)

-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d)
