// The properties of JavaScript's objects, by name. Only an object's own data is read: no getter and no
// prototype. A symbol goes by "@" and its description, and so a private field by "@#name".
#pragma once

#include "collector/runtime/node/v8/heap.h"

// What a property holds if there is none. It is neither a number nor an object.
#define V8_NO_WORD UINT64_C(2)

// A name as a number that is quick to compare.
uint64_t v8_name_key(const char *name);
// The same of a string or symbol in the heap; 0 for anything else.
uint64_t v8_name_key_at(struct v8_heap *heap, uint64_t pointer);

uint64_t v8_property_word(struct v8_heap *heap, struct v8_object object, const char *name);
struct v8_object v8_property(struct v8_heap *heap, struct v8_object object, const char *name);
bool v8_has_property(struct v8_heap *heap, struct v8_object object, const char *name);

// Calls `visit` for each property that is named by a string.
typedef void v8_property_visitor(struct v8_object name, struct v8_object value, void *context);
void v8_each_property(struct v8_heap *heap, struct v8_object object, v8_property_visitor *visit,
                      void *context);

// What `classify` says of an object, which must follow from the names of its properties alone. It is asked
// once for all objects of one shape, so a heap has room for one such function. The answer is 0 without asking
// for a plain object that is used as a table, since its keys are data.
int v8_classify(struct v8_heap *heap, struct v8_object object,
                int (*classify)(struct v8_heap *heap, struct v8_object object));

// Of an Array that has no great holes.
uint32_t v8_list_length(struct v8_heap *heap, struct v8_object list);
struct v8_object v8_list_element(struct v8_heap *heap, struct v8_object list, int32_t index);
// Whether any of its properties is named by a number.
bool v8_has_elements(struct v8_heap *heap, struct v8_object object);
