# A trace is untrusted, so sums of its figures may overflow: they must wrap, not be undefined.
$(BUILD)/trace/%.o $(BUILD)/viewer/report/%.o $(BUILD)/viewer/export/%.o $(BUILD)/viewer/metrics/%.o \
$(BUILD)/viewer/sql/%.o: WARNINGS += -fwrapv

# The codec's loops are worth vectorising.
$(BUILD)/trace/format/block.o $(BUILD)/trace/format/rows.o: WARNINGS += -O3
