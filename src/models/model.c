/* The model file. docs/model-format.md describes it. */
#include "models/model.h"

#include "base/file.h"
#include "base/strings.h"
#include "models/shrink.h"

#define INDEX_NAME "index.safetensors"

static kith_status member_names(kith_arena *arena, const kith_model *model, int member,
                                char **group, char **shard)
{
    KITH_TRY(kith_format(arena, group, "member%d", member));
    return model->folder ? kith_format(arena, shard, "%s/%s.safetensors", model->folder, *group)
                         : KITH_OK;
}

kith_status kith_model_save_member(kith_model *model, int member, const kith_net *net)
{
    KITH_SCRATCH(scratch);
    char *group, *path;
    KITH_TRY(member_names(&scratch, model, member, &group, &path));
    if (!model->folder) return kith_net_save(net, &model->archive, group);

    /* The index keeps each shard's checksum, so that a shard of another model is noticed. */
    kith_archive shard;
    KITH_TRY(kith_archive_new(&scratch, &shard));
    KITH_TRY(kith_net_save(net, &shard, group));
    KITH_TRY(kith_archive_save(&shard, path));
    return kith_json_set(
        json_array_get(json_object_get(model->archive.about, "members"), (size_t)member),
        "checksum", json_string(shard.checksum));
}

kith_status kith_model_load_member(const kith_model *model, int member, kith_net *net)
{
    KITH_SCRATCH(scratch);
    char *group, *path;
    KITH_TRY(member_names(&scratch, model, member, &group, &path));
    json_t *entry =
        json_array_get(json_object_get(model->archive.about, "members"), (size_t)member);
    const char *checksum = json_string_value(json_object_get(entry, "checksum"));
    if (!checksum) return kith_net_load(net, &model->archive, group);
    if (!model->folder)
        return kith_fail(KITH_EDATA, "%s is the index of an ensemble: name its folder",
                         model->archive.path);

    kith_archive shard;
    KITH_TRY(kith_archive_open_lightly(&scratch, path, "member", &shard));
    if (strcmp(checksum, shard.checksum) != 0)
        return kith_fail(KITH_EDATA, "%s belongs to another model", path);
    return kith_net_load(net, &shard, group);
}

static kith_status save_decision(kith_device *device, kith_model *model)
{
    const kith_decision *decision = &model->decision;
    json_t *about = model->archive.about;
    if (decision->multi || kith_is_binary(decision))
        KITH_TRY(kith_json_set(about, "threshold", json_real(decision->threshold)));
    if (kith_is_binary(decision))
        KITH_TRY(kith_json_set(
            about, "positive",
            json_incref(json_array_get(json_object_get(about, "classes"), decision->positive))));
    if (model->smoothing_sharpness > 0)
        KITH_TRY(
            kith_json_set(about, "smoothing_sharpness", json_real(model->smoothing_sharpness)));
    if (!model->class_weights) return KITH_OK;
    return kith_archive_put(&model->archive, device, "classes", "weights",
                            kith_host_matrix(model->class_weights, KITH_F32, 1, decision->classes));
}

kith_status kith_model_save(kith_device *device, kith_model *model, const char *path)
{
    kith_archive *archive = &model->archive;
    const kith_strings *classes = &model->protocol.classes;
    json_t *about = archive->about, *names = json_array();
    KITH_TRY(kith_json_set(about, "classes", names));
    for (int64_t c = 0; c < classes->count; c++) {
        const kith_text name = kith_string_at(classes, c);
        KITH_TRY(kith_json_append(names, json_stringn(name.bytes, (size_t)name.length)));
    }
    KITH_TRY(kith_json_set(about, "recipe", json_incref(model->recipe.given)));
    KITH_TRY(kith_json_set(about, "arrival", json_boolean(model->protocol.arrival)));
    if (model->timed)
        KITH_TRY(kith_json_set(about, "period", kith_periods_to_json(&model->protocol.periods)));
    KITH_TRY(save_decision(device, model));
    if (model->lens) KITH_TRY(kith_archive_nest(archive, "source", &model->lens->archive));

    char *index;
    if (!model->folder) return kith_archive_save(archive, path);
    KITH_TRY(kith_format(archive->arena, &index, "%s/" INDEX_NAME, model->folder));
    return kith_archive_save(archive, index);
}

bool kith_path_is_ensemble(const char *path)
{
    KITH_SCRATCH(scratch);
    char *index;
    return kith_format(&scratch, &index, "%s/" INDEX_NAME, path) == KITH_OK &&
           kith_path_exists(index);
}

static kith_status open_archive(kith_arena *arena, const char *path, kith_model *model)
{
    *model = (kith_model){0};
    if (!kith_path_is_folder(path))
        return kith_archive_open_lightly(arena, path, "member", &model->archive);
    if (!kith_path_is_ensemble(path))
        return kith_fail(KITH_EDATA, "%s is a folder, and not a kith model", path);
    char *index;
    model->folder = path;
    KITH_TRY(kith_format(arena, &index, "%s/" INDEX_NAME, path));
    return kith_archive_open(arena, index, &model->archive);
}

static kith_status read_classes(kith_arena *arena, json_t *names, kith_model *model)
{
    kith_string_list list = {0};
    for (size_t c = 0; c < json_array_size(names); c++) {
        const json_t *name = json_array_get(names, c);
        if (!json_is_string(name))
            return kith_archive_damaged(&model->archive, "a class has no name");
        KITH_TRY(kith_strings_add(
            arena, &list, (kith_text){json_string_value(name), (int)json_string_length(name)}));
    }
    model->protocol.classes = kith_strings_of(&list);
    model->decision.classes = list.count;
    return list.count ? KITH_OK : kith_archive_damaged(&model->archive, "it has no classes");
}

static kith_status read_recipe(kith_arena *arena, json_t *values, kith_model *model)
{
    const kith_archive *archive = &model->archive;
    const kith_status status = kith_recipe_from(arena, values, &model->recipe);
    if (status == KITH_ENOMEM) return status;
    model->family = status == KITH_OK ? kith_family_of(&model->recipe) : NULL;
    if (!model->family || json_object_size(values) != json_object_size(model->recipe.given))
        return kith_fail(KITH_EDATA, "%s has a recipe that this kith does not know: upgrade kith",
                         archive->path);
    static const char *const sizes[] = {"layers", "width", "heads", "hops", "folds"};
    for (int i = 0; i < KITH_COUNT(sizes); i++)
        if (kith_words_have(model->family->options, sizes[i]) &&
            !(model->family == &kith_sketch_family && strcmp(sizes[i], "hops") == 0) &&
            !kith_option_given(&model->recipe, sizes[i]))
            return kith_archive_damaged(archive, "its recipe is not whole");
    model->protocol.label_splits = kith_recipe_splits(&model->recipe);
    return KITH_OK;
}

static kith_status read_per_class(const kith_model *model, const char *name, const float **out)
{
    kith_matrix row;
    KITH_TRY(kith_archive_get(&model->archive, "classes", name, KITH_F32, 1,
                              model->decision.classes, &row));
    *out = row.data;
    return KITH_OK;
}

static kith_status read_decision(const json_t *classes, kith_model *model)
{
    const json_t *about = model->archive.about;
    model->decision.positive =
        json_equal(json_object_get(about, "positive"), json_array_get(classes, 1));
    model->smoothing_sharpness =
        (float)json_number_value(json_object_get(about, "smoothing_sharpness"));
    if (kith_option_is(&model->recipe, "calibrate", "drift"))
        KITH_TRY(read_per_class(model, "odds", &model->class_odds));
    if (kith_option_given(&model->recipe, "class-weights"))
        KITH_TRY(read_per_class(model, "weights", &model->class_weights));
    if (!model->decision.multi) model->decision.weights = model->class_weights;
    return KITH_OK;
}

static kith_status read_model(kith_arena *arena, kith_model *model)
{
    json_t *recipe, *classes, *members, *period = NULL;
    int arrival, multi;
    double threshold = 0.5;
    model->protocol.periods = (kith_periods){KITH_PERIOD_SPAN, 1};
    if (json_unpack(model->archive.about, "{so so so sb s?o s?F s{sb}}", "recipe", &recipe,
                    "classes", &classes, "members", &members, "arrival", &arrival, "period",
                    &period, "threshold", &threshold, "schema", "multi", &multi) != 0 ||
        (period ? !kith_periods_from_json(period, &model->protocol.periods) : arrival))
        return kith_fail(KITH_EDATA, "%s is not a whole kith model", model->archive.path);
    model->timed = period != NULL;
    model->protocol.arrival = arrival;
    model->decision = (kith_decision){.multi = multi, .threshold = (float)threshold};
    KITH_TRY(read_classes(arena, classes, model));
    KITH_TRY(read_recipe(arena, recipe, model));
    if ((int64_t)json_array_size(members) == kith_recipe_members(&model->recipe))
        return read_decision(classes, model);
    return kith_archive_damaged(&model->archive, "it lacks members");
}

kith_status kith_model_open(kith_arena *arena, const char *path, kith_model *model)
{
    KITH_TRY(open_archive(arena, path, model));
    KITH_TRY(read_model(arena, model));
    KITH_TRY(kith_model_widen(model));
    if (!json_object_get(model->archive.about, "source")) return KITH_OK;
    kith_model *lens;
    KITH_TRY(KITH_ALLOC(arena, &lens, 1));
    KITH_TRY(kith_archive_nested(&model->archive, "source", &lens->archive));
    model->lens = lens;
    return read_model(arena, lens);
}

float kith_model_sharpness(const kith_model *model, int member)
{
    const json_t *members = json_object_get(model->archive.about, "members");
    return (float)json_number_value(
        json_object_get(json_array_get(members, (size_t)member), "sharpness"));
}

const char *kith_model_protocol(const kith_model *model)
{
    const char *taught = json_string_value(
        json_object_get(json_object_get(model->archive.about, "teacher"), "protocol"));
    if (taught) return taught;
    if (model->protocol.arrival) return "arrival rule";
    return model->family->own_protocol && model->timed
               ? "paper (year filters; propagation blind to time)"
               : "whole graph";
}

double kith_model_min_precision(const kith_model *model)
{
    return kith_option_given(&model->recipe, "min-precision")
               ? kith_option_number(&model->recipe, "min-precision")
               : 0.9;
}

static kith_status copy_keys(const kith_model *model, const char *const *keys, json_t *report)
{
    for (; *keys; keys++) {
        json_t *value = json_object_get(model->archive.about, *keys);
        if (value) KITH_TRY(kith_json_set(report, *keys, json_incref(value)));
    }
    return KITH_OK;
}

kith_status kith_model_describe_decision(const kith_model *model, json_t *report)
{
    KITH_TRY(kith_json_set(report, "protocol", json_string(kith_model_protocol(model))));
    return copy_keys(model, (const char *const[]){"positive", "threshold", NULL}, report);
}

kith_status kith_model_describe(const kith_model *model, json_t *report)
{
    static const char *const keys[] = {
        "recipe", "period",  "training_nodes", "parameters", "input_width", "inputs", "classes",
        "schema", "members", "teacher",        "int8",       "summaries",   NULL};
    KITH_TRY(kith_json_set(report, "model", json_string(model->family->model)));
    KITH_TRY(kith_model_describe_decision(model, report));
    return copy_keys(model, keys, report);
}
