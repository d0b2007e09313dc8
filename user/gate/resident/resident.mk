# SPDX-License-Identifier: BSD-2-Clause
# The code that runs inside the target. It takes none of the user's flags: a sanitizer, a stack
# protector or a vector register in it would crash the target.
RESIDENT := user/gate/resident
RESIDENT_SOURCES := $(wildcard $(RESIDENT)/*.c $(RESIDENT)/*.S)
RESIDENT_CFLAGS := -std=gnu11 -O2 $(WARNINGS) -Ibpf -ffreestanding -fPIE -mgeneral-regs-only \
	-fno-stack-protector -fno-jump-tables -fno-asynchronous-unwind-tables -fno-strict-aliasing

$(BUILD)/gen/resident.bin: $(wildcard $(RESIDENT)/*) bpf/gate.h bpf/event.h
	$(call say,GATE)
	$(Q)mkdir -p $(@D) && $(CC) -E -P -x c -o $(@:.bin=.lds) $(RESIDENT)/resident.lds
	$(Q)$(CC) $(RESIDENT_CFLAGS) -nostdlib -static -Wl,--build-id=none,--no-relax,-e,0 \
		-T $(@:.bin=.lds) -o $(@:.bin=.elf) $(RESIDENT_SOURCES)
	$(Q)objcopy -O binary -j .text $(@:.bin=.elf) $@

$(BUILD)/user/gate/x86_code.S.o: $(BUILD)/gen/resident.bin
$(BUILD)/user/gate/x86_code.S.o: ALL_CFLAGS += -Wa,-I$(BUILD)/gen

tidy/$(RESIDENT)/%:
	$(Q)clang-tidy --quiet $(RESIDENT)/$* -- $(RESIDENT_CFLAGS) -fno-caret-diagnostics

tidy: $(addprefix tidy/,$(wildcard $(RESIDENT)/*.c))
