/* The files are pickles of protocol 2. Python's pickletools module describes the opcodes. */
#include "table/torch.h"

#include "base/cold.h"
#include "table/npz.h"

#include <string.h>

#define BEGIN "\x80\x02"
#define LONG1 "\x8a"
#define TUPLE1 "\x85"
#define FALSE "\x89"

/* Opcodes, which may hold zeros. */
#define PUT(file, literal) fwrite(literal, 1, sizeof(literal) - 1, (file)->stream)

static void put_integer(const kith_file *file, int64_t number)
{
    PUT(file, LONG1 "\x08");
    fwrite(&number, sizeof number, 1, file->stream);
}

static void put_text(const kith_file *file, const char *text)
{
    const uint32_t length = (uint32_t)strlen(text);
    PUT(file, "X");
    fwrite(&length, sizeof length, 1, file->stream);
    fputs(text, file->stream);
}

/* PyTorch's magic number, its format's version, no facts about the machine, and an open dict. */
static void put_opening(const kith_file *file)
{
    PUT(file, BEGIN LONG1 "\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19." BEGIN "M\xe9\x03.");
    PUT(file, BEGIN "}." BEGIN "}(");
}

void kith_torch_put_integers(const kith_file *file, const kith_torch_entry *entries, int count)
{
    put_opening(file);
    for (int i = 0; i < count; i++) {
        put_text(file, entries[i].name);
        put_integer(file, entries[i].number);
    }
    PUT(file, "u." BEGIN "].");
}

/* The tensors are views of one storage, which follows the list of the storages' keys. */
void kith_torch_put_vectors(const kith_file *file, const kith_torch_entry *entries, int count)
{
    int64_t total = 0, first = 0;
    for (int i = 0; i < count; i++) total += entries[i].number;
    put_opening(file);
    for (int i = 0; i < count; first += entries[i++].number) {
        put_text(file, entries[i].name);
        PUT(file, "ctorch._utils\n_rebuild_tensor_v2\n((");
        put_text(file, "storage");
        PUT(file, "ctorch\nLongStorage\n");
        put_text(file, "0");
        put_text(file, "cpu");
        put_integer(file, total);
        PUT(file, "NtQ");
        put_integer(file, first);
        put_integer(file, entries[i].number);
        PUT(file, TUPLE1 "K\x01" TUPLE1 FALSE "ccollections\nOrderedDict\n)RtR");
    }
    PUT(file, "u." BEGIN "]");
    put_text(file, "0");
    PUT(file, "a.");
    fwrite(&total, sizeof total, 1, file->stream);
}

/* A key's length comes before it in four bytes, and its place in the memo may come after. */
static int64_t find_integer(const uint8_t *pickle, size_t size, const char *name)
{
    char key[64] = {'X', (char)strlen(name)};
    const size_t length = 5 + (size_t)snprintf(key + 5, sizeof key - 5, "%s", name);
    const uint8_t *found = memmem(pickle, size, key, length);
    uint8_t rest[16] = {0};
    if (!found) return -1;
    found += length;
    memcpy(rest, found, (size_t)kith_min(sizeof rest, pickle + size - found));

    const uint8_t *code = rest + (*rest == 'q' ? 2 : 0), *digits = code + 1;
    size_t bytes = (*code == 'K') + 2 * (*code == 'M') + 4 * (*code == 'J');
    int64_t number = 0;
    if (*code == (uint8_t)*LONG1) bytes = *digits++;
    /* Something always follows a number, unless the file is cut short. */
    if (bytes == 0 || bytes > sizeof number || digits[bytes] == 0) return -1;
    memcpy(&number, digits, bytes);
    return kith_max(number, -1);
}

kith_status kith_torch_find_integers(const char *path, kith_torch_entry *entries, int count)
{
    KITH_SCRATCH(scratch);
    const void *pickle;
    size_t size;
    KITH_TRY(kith_map_file(&scratch, path, &pickle, &size));
    if (size >= 2 && memcmp(pickle, "PK", 2) == 0)
        KITH_TRY(kith_zip_member(&scratch, path, "data.pkl", &pickle, &size));
    KITH_TRY(kith_warm(&scratch, pickle));
    for (int i = 0; i < count; i++) entries[i].number = find_integer(pickle, size, entries[i].name);
    return KITH_OK;
}
