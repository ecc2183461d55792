#include "collector/source/site_plans.h"

#include <string.h>

_Static_assert((int)PHASE_TIMERS == (int)EVENT_TIMERS && (int)PHASE_CLOSING == (int)EVENT_CLOSING,
               "phases are numbered as their events");

void plan_redirects(const struct libuv *libuv, uint64_t bias, struct ring_plan *plan) {
  memset(plan, 0, sizeof *plan);
  for (const struct site *site = libuv->sites; site < libuv->sites + libuv->site_count; site++) {
    // The probe sees pending and closing coming from the phases before them.
    bool is_phase = site->kind == SITE_PHASE && site->phase != PHASE_PENDING && site->phase != PHASE_CLOSING;
    if (!is_phase && site->kind != SITE_EPILOGUE && site->kind != SITE_SUBMIT) continue;
    if (plan->count == RING_REDIRECTS) {
      plan->count = 0;
      return;
    }
    struct ring_redirect *redirect = &plan->redirects[plan->count++];
    redirect->address = site->address + bias;
    redirect->target = site->target + bias;
    redirect->kind = is_phase                    ? (u8)site->phase
                     : site->kind == SITE_SUBMIT ? REDIRECT_SUBMIT
                                                 : REDIRECT_LEAVE;
    redirect->size = site->size;
    redirect->item_register = site->item_register;
    redirect->item_offset = site->item_offset;
    memcpy(redirect->bytes, site->bytes, sizeof redirect->bytes);
  }
}

static u8 kernel_site(const struct site *site) {
  static const u8 sites[] = {[SITE_RETURN] = KERNEL_RETURN,
                             [SITE_SUBMIT] = KERNEL_SUBMIT,
                             [SITE_STARTED] = KERNEL_STARTED,
                             [SITE_FINISHED] = KERNEL_FINISHED,
                             [SITE_CALLED_BACK] = KERNEL_CALLED_BACK};
  if (site->kind == SITE_PHASE) return (u8)site->phase;
  if (site->kind == SITE_CALLBACK)
    return site->phase == PHASE_PENDING ? KERNEL_PENDING_CALLBACK : KERNEL_CLOSING_CALLBACK;
  return sites[site->kind];
}

size_t plan_uprobes(const struct libuv *libuv, struct uprobe_place places[LIBUV_MAX_SITES]) {
  size_t count = 0;
  for (const struct site *site = libuv->sites; site < libuv->sites + libuv->site_count; site++) {
    uint64_t offset;
    if (site->kind == SITE_EPILOGUE || !image_file_offset(libuv->image, site->address, &offset)) continue;
    places[count++] = (struct uprobe_place){offset,
                                            {.site = kernel_site(site),
                                             .stepped = site->stepped,
                                             .item_register = site->item_register,
                                             .item_offset = site->item_offset}};
  }
  return count;
}
