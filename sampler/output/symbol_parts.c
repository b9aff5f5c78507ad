#include "sampler/output/symbol_parts.h"

#include "base/text.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_AT(file, into, offset) (pread(file, &(into), sizeof(into), (off_t)(offset)) == sizeof(into))

static void add_part(jsi_symbol_parts *found, uint64_t offset, uint64_t size) {
    if (size && offset < found->file_bytes && size <= found->file_bytes - offset &&
        JSI_TRY_PUSH(found->parts, (jsi_file_part){offset, offset + size}))
        found->kept_bytes += size;
}

static void read_build_id(int file, const Elf64_Shdr *section, jsi_symbol_parts *found) {
    struct {
        Elf64_Nhdr header;
        char name[sizeof "GNU"];
        uint8_t id[sizeof found->build_id / 2];
    } note;
    if (!READ_AT(file, note, section->sh_offset) || note.header.n_type != NT_GNU_BUILD_ID ||
        memcmp(note.name, "GNU", sizeof note.name) != 0 || note.header.n_descsz > sizeof note.id)
        return;
    for (size_t i = 0; i < note.header.n_descsz; i++) jsi_print(found->build_id + 2 * i, 3, "%02x", note.id[i]);
}

static void list_parts(int file, const Elf64_Ehdr *header, bool with_debug, jsi_symbol_parts *found) {
    Elf64_Shdr section;
    found->parts.count = found->kept_bytes = 0;
    add_part(found, 0, sizeof *header);
    add_part(found, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    add_part(found, header->e_shoff, header->e_shnum * sizeof section);
    for (size_t i = 0; i < header->e_shnum && READ_AT(file, section, header->e_shoff + i * sizeof section); i++) {
        uint32_t type = section.sh_type;
        if (type == SHT_NOTE) read_build_id(file, &section, found);
        if (type == SHT_NOTE || type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB ||
            (with_debug && type == SHT_PROGBITS && !(section.sh_flags & SHF_ALLOC)))
            add_part(found, section.sh_offset, section.sh_size);
    }
}

bool jsi_find_symbol_parts(int file, uint64_t most_bytes, jsi_symbol_parts *found) {
    Elf64_Ehdr header;
    struct stat status;
    if (fstat(file, &status) != 0 || !READ_AT(file, header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    found->file_bytes = (uint64_t)status.st_size;
    jsi_print(found->build_id, sizeof found->build_id, "@%lld:%lld", (long long)status.st_size,
              (long long)status.st_mtime);
    list_parts(file, &header, true, found);
    if (found->kept_bytes > most_bytes) list_parts(file, &header, false, found);
    return found->kept_bytes <= most_bytes;
}
