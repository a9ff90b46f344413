/* libFuzzer's way in. KITH_FUZZ names the target, whose seeds go into the folder "corpus". */
#include "base/array.h"
#include "base/file.h"
#include "fuzz/targets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const fuzz_target *target;

static kith_status write_seeds(void)
{
    mkdir("corpus", S_IRWXU);
    for (int i = 0;; i++) {
        KITH_SCRATCH(scratch);
        kith_string seed = {0};
        char *path;
        KITH_TRY(target->seed(&scratch, i, &seed));
        if (!seed.bytes) return KITH_OK;
        KITH_TRY(kith_format(&scratch, &path, "corpus/seed%d", i));
        KITH_TRY(kith_file_save(path, seed.bytes, seed.length));
    }
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    const char *name = getenv("KITH_FUZZ");
    (void)count, (void)arguments;
    for (int i = 0; name && i < KITH_COUNT(fuzz_targets); i++)
        if (strcmp(name, fuzz_targets[i].name) == 0) target = &fuzz_targets[i];
    if (target && write_seeds() == KITH_OK) return 0;
    fprintf(stderr, "%s\n", target ? kith_last_error() : "KITH_FUZZ must name a target");
    exit(EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (target->run((kith_string){(const char *)data, size}) != KITH_OK && !*kith_last_error())
        abort();
    return 0;
}
