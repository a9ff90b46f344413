#include "features/tokens.h"

#include <xxhash.h>

enum { WORD_BYTES = 64 }; /* longer words are told apart by their start */

kith_tokens kith_tokens_of(const kith_column *column, int64_t row)
{
    const uint64_t *offset =
        column->kind == KITH_COLUMN_SPARSE ? column->sparse.offset : column->strings.offset;
    return (kith_tokens){column, offset[row], offset[row + 1]};
}

typedef enum { GAP, LETTER, WORD } character_kind;

/* Judges a UTF-8 character by its bytes alone, so that no locale can change a model's input.
 * Chinese, Japanese and Korean characters, and emoji, are words by themselves. */
static character_kind classify(const uint8_t *bytes, uint64_t left, uint64_t *length)
{
    const uint8_t lead = bytes[0];
    *length =
        (uint64_t)kith_min(1 + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0), (int64_t)left);
    if (lead < 0x80) {
        const bool letter = (lead | 0x20) >= 'a' && (lead | 0x20) <= 'z';
        return letter || (lead >= '0' && lead <= '9') ? LETTER : GAP;
    }
    const uint8_t second = left > 1 ? bytes[1] : 0, third = left > 2 ? bytes[2] : 0;
    const bool full_width =
        lead == 0xef && second == 0xbc && third <= 0xa0 && (third < 0x90 || third > 0x99);
    const bool punctuation =
        lead == 0xc2 || lead == 0xe2 || (lead == 0xe3 && second == 0x80) || full_width;
    if (punctuation) return GAP;
    return lead >= 0xe3 ? WORD : LETTER;
}

/* For the capitals of ASCII, Latin-1, Greek and Cyrillic. */
static uint32_t lower_case(uint32_t c)
{
    if (c >= 0x400 && c <= 0x40f) return c + 0x50;
    const bool capital = (c >= 'A' && c <= 'Z') || (c >= 0xc0 && c <= 0xde && c != 0xd7) ||
                         (c >= 0x391 && c <= 0x3a9) || (c >= 0x410 && c <= 0x42f);
    return capital ? c + 0x20 : c;
}

static void fold_case(uint8_t *character, uint64_t length)
{
    if (length == 1 && *character < 0x80) *character = (uint8_t)lower_case(*character);
    if (length != 2) return;
    const uint32_t small = lower_case((character[0] & 0x1fU) << 6 | (character[1] & 0x3fU));
    character[0] = (uint8_t)(0xc0 | small >> 6);
    character[1] = (uint8_t)(0x80 | (small & 0x3f));
}

static bool next_word(kith_tokens *tokens, uint64_t *key)
{
    const uint8_t *bytes = (const uint8_t *)tokens->column->strings.bytes;
    uint8_t word[WORD_BYTES];
    size_t filled = 0;
    while (tokens->at < tokens->end) {
        uint64_t length;
        const character_kind kind = classify(bytes + tokens->at, tokens->end - tokens->at, &length);
        if (kind != LETTER && filled) break;
        if (kind != GAP && filled + length <= WORD_BYTES) {
            for (uint64_t i = 0; i < length; i++) word[filled + i] = bytes[tokens->at + i];
            fold_case(word + filled, length);
            filled += length;
        }
        tokens->at += length;
        if (kind == WORD) break;
    }
    if (filled) *key = XXH3_64bits(word, filled);
    return filled > 0;
}

bool kith_tokens_next(kith_tokens *tokens, uint64_t *key, float *amount)
{
    const kith_column *column = tokens->column;
    *amount = 1;
    if (column->kind == KITH_COLUMN_TEXT) return next_word(tokens, key);
    if (tokens->at >= tokens->end) return false;
    if (column->kind == KITH_COLUMN_SPARSE) {
        *key = column->sparse.index[tokens->at];
        *amount = column->sparse.value[tokens->at++];
        return true;
    }
    const char *bytes = column->strings.bytes;
    uint64_t stop = column->kind == KITH_COLUMN_TAGS ? tokens->at : tokens->end;
    while (stop < tokens->end && bytes[stop] != KITH_TAG_SEPARATOR) stop++;
    *key = XXH3_64bits(bytes + tokens->at, stop - tokens->at);
    tokens->at = stop + 1;
    return true;
}

int64_t kith_tokens_count(kith_tokens tokens)
{
    if (tokens.column->kind == KITH_COLUMN_SPARSE) return (int64_t)(tokens.end - tokens.at);
    int64_t count = 0;
    uint64_t key;
    float amount;
    while (kith_tokens_next(&tokens, &key, &amount)) count++;
    return count;
}
