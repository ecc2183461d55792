# The compiler does not list what the assembler embeds.
$(BUILD)/viewer/report/html/page.o: viewer/report/html/page.css viewer/report/html/page.js
