#include "collector/proc/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "collector/proc/image.h"
#include "collector/proc/proc_files.h"
#include "collector/proc/procfs.h"

#define PAGE_BYTES ((uint64_t)getpagesize())
#define MAX_VDSO_BYTES (64u << 10)

struct mapped_file {
  uint64_t device, inode;
  struct image *image;  // NULL if it is not ELF, or is out of our reach
};

struct proc {
  pid_t pid;
  // Each stays bound to this process, and the last two to this program image, whatever becomes of the pid.
  int folder, maps, memory;
  char *maps_text;
  uint64_t mappings_version;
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

bool proc_refresh(struct proc *proc) {
  GString *text = g_string_new(NULL);
  char chunk[16384];
  for (ssize_t got; (got = pread(proc->maps, chunk, sizeof chunk, (off_t)text->len)) > 0;)
    g_string_append_len(text, chunk, got);
  if (text->len == 0) {
    g_string_free(text, true);
    return false;
  }
  proc->mappings_version++;
  g_free(proc->maps_text);
  char *rest = proc->maps_text = g_string_free(text, false);
  g_array_set_size(proc->mappings, 0);
  uint64_t reached = 0;
  for (char *line; (line = strsep(&rest, "\n"));) {
    struct mapping mapping;
    // A mapping that changed between two reads can come twice.
    if (!parse_mapping(line, &mapping) || mapping.end <= reached) continue;
    reached = mapping.end;
    g_array_append_val(proc->mappings, mapping);
  }
  return true;
}

static bool open_proc_files(struct proc *proc, GError **error) {
  g_autofree char *path = g_strdup_printf("/proc/%d", proc->pid);
  proc->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (proc->folder >= 0) proc->maps = openat(proc->folder, "maps", O_RDONLY | O_CLOEXEC);
  if (proc->maps < 0 && (errno == ENOENT || errno == ESRCH))
    return fail(error, "cannot inspect process %d: there is no such process; `loopscope ps` lists them",
                proc->pid);
  if (proc->maps < 0)
    return fail(error, "cannot inspect process %d: %s; run as its user, as root or with CAP_SYS_PTRACE",
                proc->pid, g_strerror(errno));
  proc->memory = openat(proc->folder, "mem", O_RDONLY | O_CLOEXEC);
  return proc_refresh(proc) ||
         fail(error, "cannot inspect process %d: it has ended or is a kernel thread; choose another",
              proc->pid);
}

struct proc *proc_open(pid_t pid, GError **error) {
  g_autoptr(proc_t) proc = g_new(struct proc, 1);
  *proc = (struct proc){.pid = pid, .folder = -1, .maps = -1, .memory = -1};
  proc->mappings = g_array_new(false, false, sizeof(struct mapping));
  proc->files = g_array_new(false, false, sizeof(struct mapped_file));
  return open_proc_files(proc, error) ? g_steal_pointer(&proc) : NULL;
}

void proc_close(struct proc *proc) {
  if (!proc) return;
  for (guint i = 0; i < proc->files->len; i++)
    image_close(g_array_index(proc->files, struct mapped_file, i).image);
  if (proc->folder >= 0) close(proc->folder);
  if (proc->maps >= 0) close(proc->maps);
  if (proc->memory >= 0) close(proc->memory);
  g_array_unref(proc->files);
  g_array_unref(proc->mappings);
  g_free(proc->maps_text);
  g_free(proc);
}

pid_t proc_pid(const struct proc *proc) {
  return proc->pid;
}

// CAP_SYS_PTRACE alone does not open another user's /proc/PID/mem. This call goes by pid, so what it read
// counts only if the program is still there afterwards.
static ssize_t read_by_pid(struct proc *proc, uint64_t address, void *buffer, size_t size) {
  struct iovec local = {buffer, size}, remote = {(void *)address, size};
  ssize_t got = process_vm_readv(proc->pid, &local, 1, &remote, 1, 0);
  char first;
  return got > 0 && pread(proc->maps, &first, 1, 0) == 1 ? got : -1;
}

size_t proc_read_each(struct proc *proc, const uint64_t *addresses, size_t count, void *buffer, size_t size) {
  struct iovec remote[IOV_MAX];
  count = MIN(count, G_N_ELEMENTS(remote));
  for (size_t i = 0; i < count; i++) remote[i] = (struct iovec){(void *)addresses[i], size};
  ssize_t got = process_vm_readv(proc->pid, &(struct iovec){buffer, count * size}, 1, remote, count, 0);
  return got > 0 ? (size_t)got / size : 0;
}

size_t proc_read_some(struct proc *proc, uint64_t address, void *buffer, size_t size) {
  if (address > INT64_MAX) return 0;
  ssize_t got = proc->memory >= 0 ? pread(proc->memory, buffer, size, (off_t)address)
                                  : read_by_pid(proc, address, buffer, size);
  return got > 0 ? (size_t)got : 0;
}

bool proc_read(struct proc *proc, uint64_t address, void *buffer, size_t size) {
  return proc_read_some(proc, address, buffer, size) == size;
}

uint64_t proc_mappings_version(const struct proc *proc) {
  return proc->mappings_version;
}

const struct mapping *proc_mappings(struct proc *proc, size_t *count) {
  *count = proc->mappings->len;
  return (const struct mapping *)proc->mappings->data;
}

static int compare_to_mapping(const void *key, const void *element) {
  uint64_t address = *(const uint64_t *)key;
  const struct mapping *mapping = element;
  return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *proc_mapping_at(struct proc *proc, uint64_t address) {
  return bsearch(&address, proc->mappings->data, proc->mappings->len, sizeof(struct mapping),
                 compare_to_mapping);
}

static int copy_vdso(struct proc *proc, const struct mapping *mapping) {
  size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
  g_autofree void *bytes = g_malloc(size);
  int fd = proc_read(proc, mapping->start, bytes, size) ? memfd_create("vdso", MFD_CLOEXEC) : -1;
  if (fd < 0 || write(fd, bytes, size) == (ssize_t)size) return fd;
  close(fd);
  return -1;
}

static struct image *image_of(struct proc *proc, const struct mapping *mapping) {
  bool vdso = strcmp(mapping->path, "[vdso]") == 0;
  if (!mapping->inode && !vdso) return NULL;
  for (guint i = 0; i < proc->files->len; i++) {
    const struct mapped_file *file = &g_array_index(proc->files, struct mapped_file, i);
    if (file->device == mapping->device && file->inode == mapping->inode) return file->image;
  }
  int fd = vdso ? copy_vdso(proc, mapping) : proc_files_open_mapped(proc->folder, mapping);
  struct mapped_file file = {mapping->device, mapping->inode, image_open(fd)};
  g_array_append_val(proc->files, file);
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

struct image *proc_image_at(struct proc *proc, uint64_t address, uint64_t *bias) {
  const struct mapping *mapping = proc_mapping_at(proc, address);
  struct image *image = mapping ? image_of(proc, mapping) : NULL;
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

int proc_open_file(struct proc *proc, const char *path) {
  return proc_files_open_as_user(proc->folder, path);
}

bool proc_has_file(struct proc *proc, const char *path) {
  g_autofree char *rooted = g_strconcat("root/", path, NULL);
  struct stat file;
  return fstatat(proc->folder, rooted, &file, AT_SYMLINK_NOFOLLOW) == 0;
}

static char *follow_links(struct proc *proc, const char *path) {
  int fd = proc_open_file(proc, path);
  if (fd < 0) return NULL;
  char *real = procfs_link("self/fd/%d", fd);
  close(fd);
  return real;
}

char *proc_resolve_argument(struct proc *proc, const char *argument) {
  // It may have moved to another folder since, while PWD says where a shell started it.
  g_autofree char *now = procfs_link("%d/cwd", proc->pid);
  g_autofree char *then = proc_variable(proc, "PWD");
  g_autofree char *path = g_canonicalize_filename(argument, now && g_path_is_absolute(now) ? now : "/");
  char *real = follow_links(proc, path);
  if (!real && then && g_path_is_absolute(then)) {
    g_autofree char *earlier = g_canonicalize_filename(argument, then);
    real = follow_links(proc, earlier);
  }
  return real ? real : g_steal_pointer(&path);
}

char *proc_variable(struct proc *proc, const char *name) {
  g_autofree char *path = g_strdup_printf("/proc/%d/environ", proc->pid);
  g_autofree char *text = NULL;
  gsize size;
  if (!g_file_get_contents(path, &text, &size, NULL)) return NULL;
  for (const char *at = text; at < text + size; at += strlen(at) + 1)
    if (g_str_has_prefix(at, name) && at[strlen(name)] == '=') return g_strdup(at + strlen(name) + 1);
  return NULL;
}

int64_t proc_started_us(struct proc *proc) {
  struct procfs_stat stat;
  struct timespec up;
  if (!procfs_stat(proc->pid, &stat) || clock_gettime(CLOCK_BOOTTIME, &up) != 0) return 0;
  int64_t booted_us = g_get_real_time() - up.tv_sec * G_USEC_PER_SEC - up.tv_nsec / 1000;
  return booted_us + stat.start_ticks * G_USEC_PER_SEC / sysconf(_SC_CLK_TCK);
}
