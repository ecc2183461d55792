$(BUILD)/demo-server: demo/server.c $(BUILD)/libloopscope.so
	$(CC) $(LANGUAGE) -Iprobe -O2 -g $(WARNINGS) $< -L$(BUILD) -Wl,-rpath,'$$ORIGIN' -lloopscope -luv -lm -o $@

.PHONY: demo
demo:
	@scripts/packages install build
	@$(MAKE) -s all $(BUILD)/demo-server
	@MAKEFLAGS= demo/run $(BUILD)

test-build: $(BUILD)/demo-server
