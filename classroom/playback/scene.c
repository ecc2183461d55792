#include "classroom/playback/scene.h"

#include <string.h>

#include "viewer/text.h"

enum { CHOICES_PER_QUEUE = 3 };

static bool by(int64_t event_ns, int64_t time_ns) {
  return event_ns != UNMEASURED && event_ns <= time_ns;
}

static int64_t due_ns(const struct step *step) {
  return step->queued_ns + MAX(step->delay_ms, 0) * NS_PER_MS;
}

// Of a step that never ran. It would have gone when it fell due, but it was not ahead of one that ran while
// it waited.
static bool stands_before(const struct step *step, const struct step *other) {
  return due_ns(step) < due_ns(other) &&
         (other->start_ns == UNMEASURED || by(step->cleared_ns, other->start_ns));
}

// Steps come in the order in which they ran, and those that never did come last.
static void join_queue(const struct playback *playback, struct waiting *queue, size_t index) {
  queue->total++;
  size_t place = queue->shown;
  while (index >= playback->count && place &&
         stands_before(playback_step(playback, index), playback_step(playback, queue->steps[place - 1])))
    place--;
  if (place == SCENE_MAX_ENTRIES) return;
  queue->shown = MIN(queue->shown + 1, SCENE_MAX_ENTRIES);
  memmove(&queue->steps[place + 1], &queue->steps[place], (queue->shown - 1 - place) * sizeof(size_t));
  queue->steps[place] = index;
}

// What waits on a step's behalf: itself, or a hidden step that will lead to it. NULL if nothing does yet.
static const struct step *stand_in(const struct playback *playback, struct position position, size_t index,
                                   int64_t time_ns) {
  const struct step *step = playback_step(playback, index);
  bool hidden_causes = position.hiding && index < playback->count;
  // A server is still shown to listen.
  if (hidden_causes && step->housekeeping && !step->detail) return NULL;
  hidden_causes &= !step->housekeeping && step->queue < QUEUE_WAITING_COUNT;
  while (!by(step->queued_ns, time_ns)) {
    size_t cause = playback->notes[index].cause;
    if (!hidden_causes || cause == index || cause <= position.step) return NULL;
    step = playback_step(playback, index = cause);
    if (!step->housekeeping) return NULL;
  }
  return step->queue < QUEUE_WAITING_COUNT && !by(step->cleared_ns, time_ns) ? step : NULL;
}

static void add_work(struct scene *scene, const struct work *work, int64_t time_ns) {
  if (!by(work->queued_ns, time_ns) || by(work->called_back_ns, time_ns)) return;
  if (by(work->finished_ns, time_ns))
    scene->work_finished++;
  else if (!by(work->started_ns, time_ns))
    scene->work_queued++;
  else if (work->worker >= 1 && work->worker <= PLAYBACK_MAX_WORKERS)
    scene->workers[work->worker - 1] = work->kind ? work->kind : "work";
}

void scene_at(const struct playback *playback, struct position position, struct scene *scene) {
  *scene = (struct scene){0};
  const struct step *current = playback_step(playback, position.step);
  int64_t time_ns = position.moment ? position.moment->time_ns : current->end_ns;
  for (size_t i = position.step + 1; i < playback->steps->list->len; i++) {
    const struct step *waiter = stand_in(playback, position, i, time_ns);
    if (waiter) join_queue(playback, &scene->queues[waiter->queue], i);
  }
  for (guint i = 0; i < playback->work->len; i++)
    add_work(scene, &g_array_index(playback->work, struct work, i), time_ns);
}

static bool is_hidden(const struct playback *playback, struct position position, size_t step) {
  return position.hiding && playback_step(playback, step)->housekeeping;
}

struct choices scene_choices(const struct playback *playback, struct position position, int width,
                             int margin) {
  struct scene scene;
  scene_at(playback, position, &scene);
  size_t offers[QUEUE_WAITING_COUNT][CHOICES_PER_QUEUE], fitting[QUEUE_WAITING_COUNT] = {0},
                                                         offered[QUEUE_WAITING_COUNT] = {0};
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++) {
    int room = width;
    for (size_t i = 0; i < scene.queues[queue].shown && fitting[queue] < CHOICES_PER_QUEUE; i++) {
      size_t step = scene.queues[queue].steps[i];
      room -= text_width(playback->notes[step].label) + margin;
      if (room < 0 && i) break;
      if (!is_hidden(playback, position, step)) offers[queue][fitting[queue]++] = step;
    }
  }
  // Every queue's first entry is offered before any second one.
  int left = SCENE_MAX_CHOICES;
  for (size_t depth = 0; depth < CHOICES_PER_QUEUE; depth++)
    for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++)
      if (fitting[queue] > depth && left-- > 0) offered[queue]++;
  struct choices choices = {0};
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++)
    for (size_t i = 0; i < offered[queue]; i++) choices.steps[choices.count++] = offers[queue][i];
  return choices;
}

int choices_number(const struct choices *choices, size_t step) {
  for (int i = 0; i < choices->count; i++)
    if (choices->steps[i] == step) return i + 1;
  return 0;
}

size_t position_next_step(const struct playback *playback, struct position position) {
  size_t step = MIN(position.step + 1, playback->count - 1);
  while (is_hidden(playback, position, step)) step++;
  return step;
}

size_t position_previous_step(const struct playback *playback, struct position position) {
  size_t step = position.step - (position.step > 0);
  while (is_hidden(playback, position, step)) step--;
  return step;
}
