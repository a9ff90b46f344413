/* Open addressing with linear probing, at most half full. A lookup is bound by its cache misses, so
 * a slot holds a short string whole, and a run of lookups prefetches its slots before probing. */
#include "import/dictionary.h"

#include "base/random.h"
#include "import/bounds.h"

#include <xxhash.h>

enum { SHORT_BYTES = 11, LONG_MARK = 0xff, RUN = 64, LEAST_SLOTS = 1024, THREADED_FROM = 8192 };

/* A short string's bytes, with its length in the top byte of tail; or a long string's hash, with
 * LONG_MARK there. */
struct kith_slot {
    uint64_t head;
    uint32_t tail;
    uint32_t number; /* the code plus one, so that zero is a free slot */
};

static inline uint64_t load(const char *bytes, size_t count)
{
    uint64_t word = 0;
    memcpy(&word, bytes, count);
    return word;
}

/* Overlapping loads cover a short string without a loop, and without reading past its end. */
static inline kith_slot key_of(kith_text text)
{
    const char *bytes = text.bytes;
    const int length = text.length;
    if (length > SHORT_BYTES)
        return (kith_slot){XXH3_64bits(bytes, (size_t)length), (uint32_t)LONG_MARK << 24, 0};
    kith_slot key = {.tail = (uint32_t)length << 24};
    if (length >= 8) {
        key.head = load(bytes, 8);
        key.tail |= (uint32_t)load(bytes + length - 4, 4) >> 8;
    } else if (length >= 4) {
        key.head = load(bytes, 4) | load(bytes + length - 4, 4) << 32;
    } else if (length > 0) {
        key.head =
            load(bytes, 1) | load(bytes + length / 2, 1) << 8 | load(bytes + length - 1, 1) << 16;
    }
    return key;
}

static inline uint64_t home_of(const kith_dictionary *dictionary, kith_slot key)
{
    return kith_mix(key.head + key.tail * 0x9e3779b97f4a7c15U) & (dictionary->slot_count - 1);
}

static inline bool is_long(kith_slot key)
{
    return key.tail >> 24 == LONG_MARK;
}

static inline kith_text name_of(const kith_dictionary *dictionary, const kith_slot *slot)
{
    const kith_strings names = {.offset = dictionary->names.offset,
                                .bytes = dictionary->names.bytes};
    return kith_string_at(&names, slot->number - 1);
}

/* The text's slot, or the free one where it belongs. */
static inline kith_slot *probe(const kith_dictionary *dictionary, kith_slot key, kith_text text)
{
    for (uint64_t at = home_of(dictionary, key);; at = (at + 1) & (dictionary->slot_count - 1)) {
        kith_slot *slot = &dictionary->slots[at];
        if (slot->head == key.head && slot->tail == key.tail &&
            (!is_long(key) || kith_text_equal(name_of(dictionary, slot), text)))
            return slot;
        if (slot->number == 0) return slot;
    }
}

/* A long string must also be compared: two more misses, each of which needs the one before. */
static void prefetch_names(const kith_dictionary *dictionary, const kith_slot *keys, int count)
{
    const uint64_t *offsets[RUN];
    int found = 0;
    for (int i = 0; i < count; i++) {
        const kith_slot *slot = &dictionary->slots[home_of(dictionary, keys[i])];
        slot += slot->head != keys[i].head && slot + 1 < dictionary->slots + dictionary->slot_count;
        if (!is_long(*slot)) continue;
        offsets[found] = &dictionary->names.offset[slot->number - 1];
        __builtin_prefetch(offsets[found++]);
    }
    for (int i = 0; i < found; i++) __builtin_prefetch(dictionary->names.bytes + *offsets[i]);
}

/* Computes the keys of the run that starts here, and fetches what probing for them will read. */
static int start_run(const kith_dictionary *dictionary, const kith_strings *strings, int64_t start,
                     kith_slot keys[RUN])
{
    const int count = (int)kith_min(RUN, strings->count - start);
    bool any_long = false;
    for (int i = 0; i < count; i++) {
        keys[i] = key_of(kith_string_at(strings, start + i));
        any_long |= is_long(keys[i]);
        __builtin_prefetch(&dictionary->slots[home_of(dictionary, keys[i])]);
    }
    if (any_long) prefetch_names(dictionary, keys, count);
    return count;
}

void kith_dictionary_find(const kith_dictionary *dictionary, const kith_strings *strings,
                          uint32_t *codes)
{
    if (dictionary->names.count == 0) {
        for (int64_t i = 0; i < strings->count; i++) codes[i] = KITH_ABSENT;
        return;
    }
#pragma omp parallel for schedule(dynamic, 32) if (strings->count >= THREADED_FROM)
    for (int64_t start = 0; start < strings->count; start += RUN) {
        kith_slot keys[RUN];
        const int count = start_run(dictionary, strings, start, keys);
        for (int i = 0; i < count; i++) /* a free slot's zero wraps round to KITH_ABSENT */
            codes[start + i] =
                probe(dictionary, keys[i], kith_string_at(strings, start + i))->number - 1;
    }
}

static kith_status grow(kith_dictionary *dictionary)
{
    const kith_dictionary old = *dictionary;
    const uint64_t slot_count = old.slot_count ? 2 * old.slot_count : LEAST_SLOTS;
    KITH_TRY(KITH_ALLOC(dictionary->slot_arena, &dictionary->slots, (int64_t)slot_count));
    dictionary->slot_count = slot_count;
    /* Doubling keeps the slots' order in each half, so both reads and writes are sequential. */
    for (uint64_t i = 0; i < old.slot_count; i++) {
        if (old.slots[i].number == 0) continue;
        uint64_t at = home_of(dictionary, old.slots[i]);
        while (dictionary->slots[at].number) at = (at + 1) & (slot_count - 1);
        dictionary->slots[at] = old.slots[i];
    }
    if (old.slots) kith_release(dictionary->slot_arena, old.slots);
    return KITH_OK;
}

static kith_status add_run(kith_dictionary *dictionary, const kith_strings *strings, int64_t start,
                           uint32_t *codes)
{
    kith_string_list *names = &dictionary->names;
    if (2 * (uint64_t)(names->count + RUN) > dictionary->slot_count) KITH_TRY(grow(dictionary));
    kith_slot keys[RUN];
    const int count = start_run(dictionary, strings, start, keys);
    for (int i = 0; i < count; i++) {
        const kith_text text = kith_string_at(strings, start + i);
        if (codes[start + i] != KITH_ABSENT || text.length == 0) continue;
        kith_slot *slot = probe(dictionary, keys[i], text);
        if (slot->number == 0) {
            if (names->count == KITH_MOST_NODES)
                return kith_fail(KITH_EDATA, "a node type has more than %lld ids",
                                 (long long)KITH_MOST_NODES);
            KITH_TRY(kith_strings_add(dictionary->name_arena, names, text));
            *slot = (kith_slot){keys[i].head, keys[i].tail, (uint32_t)names->count};
        }
        codes[start + i] = slot->number - 1;
    }
    return KITH_OK;
}

/* Threads find the known strings. One thread adds the rest, which keeps their order. */
kith_status kith_dictionary_add(kith_dictionary *dictionary, const kith_strings *strings,
                                uint32_t *codes)
{
    kith_dictionary_find(dictionary, strings, codes);
    for (int64_t i = 0; i < strings->count; i++)
        if (codes[i] == KITH_ABSENT) {
            KITH_TRY(add_run(dictionary, strings, i, codes));
            i += RUN - 1;
        }
    return KITH_OK;
}
