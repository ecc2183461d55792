#include "collector/proc/image.h"

#include <dwarf.h>
#include <glib.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_IMAGES 4096
#define MAX_SEGMENTS 256
#define PAGE_BYTES ((size_t)getpagesize())

struct attachment {
  void *data;
  void (*destroy)(void *);
};

struct image {
  int fd, references;
  struct stat identity;
  Elf *elf;
  GElf_Phdr *segments;
  size_t segment_count;
  uint8_t *bytes;
  size_t size;
  GArray *attachments;
};

// The signal handler cannot take the lock, so it has a copy of where each image is mapped.
static struct slot {
  struct image *image;
  _Atomic uintptr_t start, end;
} slots[MAX_IMAGES];
static GRecMutex lock;
static _Thread_local volatile bool opening;
static struct sigaction earlier_action;

// Whoever owns a file can truncate it under our mapping, as `cp` does during an upgrade.
static void on_bus_error(int signal, siginfo_t *info, void *context) {
  (void)context;
  uintptr_t address = (uintptr_t)info->si_addr;
  bool ours = opening;
  for (size_t i = 0; i < MAX_IMAGES && !ours; i++) ours = address >= slots[i].start && address < slots[i].end;
  char *page = (char *)info->si_addr - address % PAGE_BYTES;
  if (ours && info->si_code == BUS_ADRERR &&
      mmap(page, PAGE_BYTES, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
    return;
  sigaction(signal, &earlier_action, NULL);
  if (info->si_code <= 0) raise(signal);
}

static void initialise(void) {
  static bool done;
  if (done) return;
  done = true;
  elf_version(EV_CURRENT);
  sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
            &earlier_action);
}

static bool same_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
         a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool read_headers(struct image *image) {
  Elf64_Ehdr header;
  // No sections counted in the header means that their number, which libelf allocates for, has no bound.
  if (pread(image->fd, &header, sizeof header, 0) != sizeof header ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_phnum > MAX_SEGMENTS ||
      (header.e_shnum == 0 && header.e_shoff != 0))
    return false;
  image->elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
  if (!image->elf || elf_kind(image->elf) != ELF_K_ELF) return false;
  image->bytes = (uint8_t *)elf_rawfile(image->elf, &image->size);
  image->segments = g_new(GElf_Phdr, header.e_phnum);
  for (int i = 0; i < header.e_phnum; i++)
    if (gelf_getphdr(image->elf, i, &image->segments[image->segment_count])) image->segment_count++;
  return image->bytes != NULL;
}

static void image_free(struct image *image) {
  for (guint i = image->attachments->len; i-- > 0;) {
    struct attachment *attachment = &g_array_index(image->attachments, struct attachment, i);
    if (attachment->data) attachment->destroy(attachment->data);
  }
  g_array_unref(image->attachments);
  elf_end(image->elf);
  close(image->fd);
  g_free(image->segments);
  g_free(image);
}

static struct image *image_new(int fd, const struct stat *identity, struct slot *slot) {
  struct image *image = g_new(struct image, 1);
  *image = (struct image){.fd = fd, .references = 1, .identity = *identity};
  image->attachments = g_array_new(false, false, sizeof(struct attachment));
  opening = true;
  bool readable = slot && read_headers(image);
  opening = false;
  if (!readable) {
    image_free(image);
    return NULL;
  }
  slot->image = image;
  slot->start = (uintptr_t)image->bytes;
  slot->end = slot->start + image->size;
  return image;
}

struct image *image_open(int fd) {
  if (fd < 0) return NULL;
  struct stat identity = {0};
  fstat(fd, &identity);
  g_autoptr(GRecMutexLocker) locker G_GNUC_UNUSED = g_rec_mutex_locker_new(&lock);
  initialise();
  struct slot *vacant = NULL;
  for (struct slot *slot = slots; slot < slots + MAX_IMAGES; slot++) {
    if (!slot->image && !vacant) vacant = slot;
    if (slot->image && same_file(&slot->image->identity, &identity)) {
      close(fd);
      slot->image->references++;
      return slot->image;
    }
  }
  return image_new(fd, &identity, vacant);
}

void image_close(struct image *image) {
  g_autoptr(GRecMutexLocker) locker G_GNUC_UNUSED = g_rec_mutex_locker_new(&lock);
  if (!image || --image->references > 0) return;
  struct slot *slot = slots;
  while (slot->image != image) slot++;
  image_free(image);
  slot->end = 0;
  slot->image = NULL;
}

void image_drop_pages(struct image *image) {
  // Where mmap failed, libelf has read the file into the heap, and this would erase it.
  if ((uintptr_t)image->bytes % PAGE_BYTES == 0) madvise(image->bytes, image->size, MADV_DONTNEED);
}

void *image_attachment(struct image *image, void *(*make)(struct image *, void *), void *context,
                       void (*destroy)(void *)) {
  g_autoptr(GRecMutexLocker) locker G_GNUC_UNUSED = g_rec_mutex_locker_new(&lock);
  for (guint i = 0; i < image->attachments->len; i++) {
    struct attachment *attachment = &g_array_index(image->attachments, struct attachment, i);
    if (attachment->destroy == destroy) return attachment->data;
  }
  struct attachment attachment = {make(image, context), destroy};
  g_array_append_val(image->attachments, attachment);
  return attachment.data;
}

Elf *image_elf(struct image *image) {
  return image->elf;
}

int image_fd(const struct image *image) {
  return image->fd;
}

const GElf_Phdr *image_segments(const struct image *image, size_t *count) {
  *count = image->segment_count;
  return image->segments;
}

const uint8_t *image_bytes(struct image *image, uint64_t address, size_t *size) {
  for (size_t i = 0; i < image->segment_count; i++) {
    const GElf_Phdr *segment = &image->segments[i];
    if (segment->p_type != PT_LOAD || address < segment->p_vaddr || segment->p_offset > image->size) continue;
    uint64_t present = MIN(segment->p_filesz, image->size - segment->p_offset);
    uint64_t into = address - segment->p_vaddr;
    if (into >= present) continue;
    *size = present - into;
    return image->bytes + segment->p_offset + into;
  }
  *size = 0;
  return NULL;
}

bool image_file_offset(struct image *image, uint64_t address, uint64_t *offset) {
  size_t size;
  const uint8_t *bytes = image_bytes(image, address, &size);
  if (bytes) *offset = (uint64_t)(bytes - image->bytes);
  return bytes != NULL;
}

static bool copy_bytes(struct image *image, uint64_t address, void *buffer, size_t wanted) {
  size_t size;
  const uint8_t *bytes = image_bytes(image, address, &size);
  if (!bytes || size < wanted) return false;
  memcpy(buffer, bytes, wanted);
  return true;
}

// libdw gives a row's extent but not its function's, so this searches the sorted table of .eh_frame_hdr, in
// the one encoding that linkers write.
static bool search_frame_table(struct image *image, uint64_t table, uint64_t address, uint64_t *start,
                               uint64_t *end) {
  struct {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    uint32_t pointer, count;
  } header;
  if (!copy_bytes(image, table, &header, sizeof header) || header.count_encoding != DW_EH_PE_udata4 ||
      header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
    return false;
  struct {
    int32_t start, description;
  } row, best = {0};
  for (uint64_t low = 0, high = header.count; low < high;) {
    uint64_t middle = (low + high) / 2;
    if (!copy_bytes(image, table + sizeof header + middle * sizeof row, &row, sizeof row)) return false;
    if (table + (uint64_t)row.start > address) {
      high = middle;
    } else {
      best = row;
      low = middle + 1;
    }
  }
  struct {
    uint32_t length, common;
    int32_t start;
    uint32_t size;
  } description;
  uint64_t at = table + (uint64_t)best.description;
  if (!best.description || !copy_bytes(image, at, &description, sizeof description)) return false;
  *start = table + (uint64_t)best.start;
  *end = *start + description.size;
  return at + 8 + (uint64_t)description.start == *start && address < *end;
}

bool image_function_at(struct image *image, uint64_t address, uint64_t *start, uint64_t *end) {
  for (size_t i = 0; i < image->segment_count; i++)
    if (image->segments[i].p_type == PT_GNU_EH_FRAME)
      return search_frame_table(image, image->segments[i].p_vaddr, address, start, end);
  // Static programs are often linked without the table.
  struct symbol symbol;
  if (!image_symbol_at(image, address, &symbol)) return false;
  *start = symbol.address;
  *end = symbol.address + symbol.size;
  return true;
}
