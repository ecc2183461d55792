# protobuf-c writes the encoder for `export -f pprof`.
$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: viewer/export/%.proto | prerequisites
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/%.pb-c.o: $(BUILD)/generated/%.pb-c.c
	$(COMPILE) -c $< -o $@

$(BUILD)/viewer/export/pprof.o: $(BUILD)/generated/profile.pb-c.h
$(CORE): $(BUILD)/generated/profile.pb-c.o
