// A show as one web page, which holds the show's JSON and steps through it.
#include "classroom/embedded.h"
#include "classroom/show/show.h"
#include "viewer/colours.h"

void show_write_html(const struct show *show, FILE *stream) {
  g_autofree char *text = show_json(show);
  // Without a '<', nothing in the data can end its element.
  g_auto(GStrv) pieces = g_strsplit(text, "<", -1);
  g_autofree char *safe = g_strjoinv("\\u003c", pieces);
  fprintf(stream, "%s<style>:root {", embedded_file("page.html"));
  for (enum phase phase = 0; phase < PHASE_STATES; phase++)
    fprintf(stream, " --%s: %s;", phase_name(phase), phase_colour(phase).css);
  fprintf(stream,
          " }</style>\n<script type=\"application/json\" id=\"show\">%s</script>\n<script>\n%s</script>\n",
          safe, embedded_file("page.js"));
}
