// A script's output goes to a file, so that it does not give the answer away. Once the script waits for what
// is typed on the terminal, its output is shown there too, or its prompt would be missed.
#pragma once

struct echo;

// Shows the file at `output_path` on a copy of the descriptor `terminal`. NULL unless that and standard input
// are terminals.
struct echo *echo_start(const char *folder, const char *output_path, int terminal);
void echo_finish(struct echo *echo);  // accepts NULL
