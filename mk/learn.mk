# The classroom's lessons in C are built here, since a student may have no compiler. They are traced, so they take
# no sanitizer. They find the library beside their own folder, both in the build tree and once installed.
LESSON_SOURCES := classroom/lessons
LESSONS := $(addprefix $(BUILD)/lessons/,phases primes-queue-work waiting connections)

$(BUILD)/lessons/%: $(LESSON_SOURCES)/%.c $(wildcard $(LESSON_SOURCES)/*.h) $(BUILD)/libloopscope.so
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -Iprobe $(CPPFLAGS) $(CFLAGS) $(WARNINGS) $(LDFLAGS) $(filter %.c,$^) \
	  -L$(BUILD) -Wl,-rpath,'$$ORIGIN/..',--as-needed -lloopscope -luv -pthread -o $@

$(BUILD)/lessons/connections: $(LESSON_SOURCES)/crowd.c

# The compiler does not list what the assembler embeds.
$(BUILD)/classroom/embedded.o: $(wildcard $(LESSON_SOURCES)/* classroom/capture/preload/* classroom/*/*js classroom/*/*.html)

all: $(LESSONS)
