#include "collector/proc/target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "collector/proc/image.h"
#include "collector/proc/target_files.h"

#define PAGE_BYTES 4096u
#define MAX_VDSO_BYTES (64u << 10)

struct mapped_file {
  uint64_t device, inode;
  struct image *image;  // NULL if it is not ELF, or is out of our reach
};

struct target {
  pid_t pid;
  // Each stays bound to this process, and the last two to this program image, whatever becomes of the pid.
  int proc, maps, memory;
  char *maps_text;
  GArray *mappings, *files;
};

static bool parse_mapping(char *line, struct mapping *mapping) {
  char *at;
  mapping->start = strtoull(line, &at, 16);
  if (*at != '-') return false;
  mapping->end = strtoull(at + 1, &at, 16);
  if (strnlen(at, 6) < 6) return false;
  mapping->writable = at[2] == 'w';
  mapping->executable = at[3] == 'x';
  mapping->offset = strtoull(at + 6, &at, 16);
  unsigned major = (unsigned)strtoul(at, &at, 16);
  if (*at != ':') return false;
  mapping->device = makedev(major, (unsigned)strtoul(at + 1, &at, 16));
  mapping->inode = strtoull(at, &at, 10);
  at += strspn(at, " ");
  if (g_str_has_suffix(at, " (deleted)")) at[strlen(at) - strlen(" (deleted)")] = '\0';
  mapping->path = at;
  return true;
}

bool target_refresh(struct target *target) {
  GString *text = g_string_new(NULL);
  char chunk[16384];
  for (ssize_t got; (got = pread(target->maps, chunk, sizeof chunk, (off_t)text->len)) > 0;)
    g_string_append_len(text, chunk, got);
  if (text->len == 0) {
    g_string_free(text, true);
    return false;
  }
  g_free(target->maps_text);
  char *rest = target->maps_text = g_string_free(text, false);
  g_array_set_size(target->mappings, 0);
  uint64_t reached = 0;
  for (char *line; (line = strsep(&rest, "\n"));) {
    struct mapping mapping;
    // A mapping that changed between two reads can come twice.
    if (!parse_mapping(line, &mapping) || mapping.end <= reached) continue;
    reached = mapping.end;
    g_array_append_val(target->mappings, mapping);
  }
  return true;
}

static bool open_proc_files(struct target *target, GError **error) {
  g_autofree char *path = g_strdup_printf("/proc/%d", target->pid);
  target->proc = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (target->proc >= 0) target->maps = openat(target->proc, "maps", O_RDONLY | O_CLOEXEC);
  if (target->maps < 0 && (errno == ENOENT || errno == ESRCH))
    return fail(error, "cannot inspect process %d: there is no such process; `loopscope ps` lists them",
                target->pid);
  if (target->maps < 0)
    return fail(error, "cannot inspect process %d: %s; run as its user, as root or with CAP_SYS_PTRACE",
                target->pid, g_strerror(errno));
  target->memory = openat(target->proc, "mem", O_RDONLY | O_CLOEXEC);
  return target_refresh(target) ||
         fail(error, "cannot inspect process %d: it has ended or is a kernel thread; choose another",
              target->pid);
}

struct target *target_open(pid_t pid, GError **error) {
  g_autoptr(target_t) target = g_new(struct target, 1);
  *target = (struct target){.pid = pid, .proc = -1, .maps = -1, .memory = -1};
  target->mappings = g_array_new(false, false, sizeof(struct mapping));
  target->files = g_array_new(false, false, sizeof(struct mapped_file));
  return open_proc_files(target, error) ? g_steal_pointer(&target) : NULL;
}

void target_close(struct target *target) {
  if (!target) return;
  for (guint i = 0; i < target->files->len; i++)
    image_close(g_array_index(target->files, struct mapped_file, i).image);
  if (target->proc >= 0) close(target->proc);
  if (target->maps >= 0) close(target->maps);
  if (target->memory >= 0) close(target->memory);
  g_array_unref(target->files);
  g_array_unref(target->mappings);
  g_free(target->maps_text);
  g_free(target);
}

pid_t target_pid(const struct target *target) {
  return target->pid;
}

// CAP_SYS_PTRACE alone does not open another user's /proc/PID/mem. This call goes by pid, so what it read
// counts only if the program is still there afterwards.
static ssize_t read_by_pid(struct target *target, uint64_t address, void *buffer, size_t size) {
  struct iovec local = {buffer, size}, remote = {(void *)address, size};
  ssize_t got = process_vm_readv(target->pid, &local, 1, &remote, 1, 0);
  char first;
  return got > 0 && pread(target->maps, &first, 1, 0) == 1 ? got : -1;
}

size_t target_read_some(struct target *target, uint64_t address, void *buffer, size_t size) {
  if (address > INT64_MAX) return 0;
  ssize_t got = target->memory >= 0 ? pread(target->memory, buffer, size, (off_t)address)
                                    : read_by_pid(target, address, buffer, size);
  return got > 0 ? (size_t)got : 0;
}

bool target_read(struct target *target, uint64_t address, void *buffer, size_t size) {
  return target_read_some(target, address, buffer, size) == size;
}

const struct mapping *target_mappings(struct target *target, size_t *count) {
  *count = target->mappings->len;
  return (const struct mapping *)target->mappings->data;
}

static int compare_to_mapping(const void *key, const void *element) {
  uint64_t address = *(const uint64_t *)key;
  const struct mapping *mapping = element;
  return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *target_mapping_at(struct target *target, uint64_t address) {
  return bsearch(&address, target->mappings->data, target->mappings->len, sizeof(struct mapping),
                 compare_to_mapping);
}

static int copy_vdso(struct target *target, const struct mapping *mapping) {
  size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
  g_autofree void *bytes = g_malloc(size);
  int fd = target_read(target, mapping->start, bytes, size) ? memfd_create("vdso", MFD_CLOEXEC) : -1;
  if (fd < 0 || write(fd, bytes, size) == (ssize_t)size) return fd;
  close(fd);
  return -1;
}

static struct image *image_of(struct target *target, const struct mapping *mapping) {
  bool vdso = strcmp(mapping->path, "[vdso]") == 0;
  if (!mapping->inode && !vdso) return NULL;
  for (guint i = 0; i < target->files->len; i++) {
    const struct mapped_file *file = &g_array_index(target->files, struct mapped_file, i);
    if (file->device == mapping->device && file->inode == mapping->inode) return file->image;
  }
  int fd = vdso ? copy_vdso(target, mapping) : target_files_open_mapped(target->proc, mapping);
  struct mapped_file file = {mapping->device, mapping->inode, image_open(fd)};
  g_array_append_val(target->files, file);
  return file.image;
}

// Neighbouring segments can share a page of the file, so the offset alone does not tell which one is mapped.
static int segment_fit(const GElf_Phdr *segment, const struct mapping *mapping, uint64_t offset) {
  uint64_t first_page = segment->p_offset / PAGE_BYTES, page = offset / PAGE_BYTES;
  if (segment->p_type != PT_LOAD || page < first_page ||
      page * PAGE_BYTES >= segment->p_offset + segment->p_filesz)
    return 0;
  return 1 + 8 * (mapping->executable == !!(segment->p_flags & PF_X)) +
         4 * (first_page == mapping->offset / PAGE_BYTES) +
         2 * (mapping->writable == !!(segment->p_flags & PF_W)) +
         (offset - segment->p_offset < segment->p_filesz);
}

struct image *target_image_at(struct target *target, uint64_t address, uint64_t *bias) {
  const struct mapping *mapping = target_mapping_at(target, address);
  struct image *image = mapping ? image_of(target, mapping) : NULL;
  if (!image) return NULL;
  size_t count;
  const GElf_Phdr *segments = image_segments(image, &count);
  int best = 0;
  for (size_t i = 0; i < count; i++) {
    int fit = segment_fit(&segments[i], mapping, address - mapping->start + mapping->offset);
    if (fit <= best) continue;
    best = fit;
    *bias = (mapping->start - mapping->offset) - (segments[i].p_vaddr - segments[i].p_offset);
  }
  return best ? image : NULL;
}

int target_open_file(struct target *target, const char *path) {
  return target_files_open_as_user(target->proc, path);
}
