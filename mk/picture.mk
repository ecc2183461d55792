# Draws the README's picture again, from a real recording.
.PHONY: picture
picture: all $(BUILD)/demo-server
	scripts/picture $(abspath $(BUILD)) >$(BUILD)/timeline.svg
	mv $(BUILD)/timeline.svg docs/timeline.svg
