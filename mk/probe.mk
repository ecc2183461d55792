# The library runs inside other programs, musl ones too, so it takes no flags that add to what it needs of libc:
# no fortification, stack protector or sanitizer. It is never unloaded, since libuv's code comes to point at it.
PROBE_SOURCES := $(call files,probe,*.c)
PROBE_FLAGS := -O2 -g -fPIC -fvisibility=hidden -fno-omit-frame-pointer -fasynchronous-unwind-tables \
  -ftls-model=initial-exec -fno-strict-aliasing -U_FORTIFY_SOURCE -fno-stack-protector $(PROBE_ARCH_FLAGS)

$(BUILD)/probe/%.o: probe/%.c | prerequisites
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(PROBE_FLAGS) $(WARNINGS) -MMD -MP -c $< -o $@

$(BUILD)/libloopscope.so: $(PROBE_SOURCES:%.c=$(BUILD)/%.o)
	$(CC) -shared -Wl,-soname,libloopscope.so.0,-z,nodelete,-z,now,-z,relro,-z,defs $^ -o $@
	ln -sf libloopscope.so $@.0

all: $(BUILD)/libloopscope.so

# Test programs may use the public header.
PROGRAM_FLAGS += -Iprobe -L$(BUILD) -Wl,-rpath,$(abspath $(BUILD)),--as-needed -lloopscope
$(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c)): | $(BUILD)/libloopscope.so
