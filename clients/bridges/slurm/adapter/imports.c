#include "imports.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void** PlaceOfImport(const struct link_map* plugin, const char* name) {
  const ElfW(Rela) * tables[2] = {NULL, NULL};
  size_t sizes[2] = {0, 0};
  const ElfW(Sym)* symbols = NULL;
  const char* names = NULL;
  // NOLINTBEGIN(performance-no-int-to-ptr): ELF has addresses as numbers.
  for (const ElfW(Dyn)* entry = plugin->l_ld; entry->d_tag != DT_NULL; ++entry) {
    const ElfW(Addr) value = entry->d_un.d_ptr;
    const void* address = (void*)(value < plugin->l_addr ? value + plugin->l_addr : value);
    if (entry->d_tag == DT_JMPREL) tables[0] = address;
    if (entry->d_tag == DT_PLTRELSZ) sizes[0] = value;
    if (entry->d_tag == DT_RELA) tables[1] = address;
    if (entry->d_tag == DT_RELASZ) sizes[1] = value;
    if (entry->d_tag == DT_SYMTAB) symbols = address;
    if (entry->d_tag == DT_STRTAB) names = address;
    if (entry->d_tag == DT_PLTREL && value != DT_RELA) return NULL;
  }
  if (symbols == NULL || names == NULL || sizeof(void*) != sizeof(uint64_t)) return NULL;
  for (int table = 0; table < 2; ++table) {
    for (size_t i = 0; tables[table] != NULL && i < sizes[table] / sizeof(ElfW(Rela)); ++i) {
      const ElfW(Rela)* import = &tables[table][i];
      if (strcmp(names + symbols[ELF64_R_SYM(import->r_info)].st_name, name) != 0) continue;
      const uintptr_t place = plugin->l_addr + import->r_offset;
      void* page = (void*)(place - place % getpagesize());
      return mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) == 0 ? (void**)place : NULL;
    }
  }
  // NOLINTEND(performance-no-int-to-ptr)
  return NULL;
}
