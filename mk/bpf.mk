BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -I. $(ARCH_INCLUDES) $(if $(CROSS),--sysroot=$(SYSROOT)) -idirafter $(SYSROOT)/usr/include/$(MULTIARCH) \
  -Wall -Wextra -Wconversion -Wno-unused-parameter $(if $(WERROR),-Werror) -fdebug-prefix-map=$(CURDIR)=.

$(BUILD)/bpf/events.bpf.o: bpf/events.bpf.c | prerequisites
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

# Linking leaves the DWARF behind and keeps the BTF.
$(BUILD)/generated/events.skel.h: $(BUILD)/bpf/events.bpf.o
	@mkdir -p $(@D)
	PATH="$$PATH:/usr/sbin" bpftool gen object $(<:.o=.linked.o) $<
	PATH="$$PATH:/usr/sbin" bpftool gen skeleton $(<:.o=.linked.o) name events_bpf >$@

$(BUILD)/bpf/tracer.o: $(BUILD)/generated/events.skel.h
$(BUILD)/tidy/bpf/events.bpf.ok: TIDY_FLAGS = $(BPF_FLAGS)
