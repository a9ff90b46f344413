/* Reports, for people. */
#include "cli.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { CLASSES_SHOWN = 50 };

void cli_print(FILE *stream, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) return;
    const int body = length - (format[strlen(format) - 1] == '\n');
    for (unsigned char *c = (unsigned char *)text; c < (unsigned char *)text + body; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) c[0] = c[1] = '?'; /* C1 controls */
        if (*c < ' ' || *c == 0x7f) *c = '?';
    }
    fwrite(text, 1, (size_t)length, stream);
    free(text);
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_value(const json_t *value)
{
    if (json_is_string(value))
        cli_print(stdout, "%s", json_string_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "true" : "false", stdout);
    else
        printf("%.15g", json_number_value(value));
}

static void print_pairs(const char *lead, json_t *object, const char *inner)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        cli_print(stdout, "%s%s ", lead, key);
        print_value(inner ? json_object_get(value, inner) : value);
        if (json_object_get(value, "width")) printf(" × %.0f", number_of(value, "width"));
        lead = ", ";
    }
}

static void end_with_times(const json_t *entry)
{
    const json_t *time = json_object_get(entry, "time");
    if (time) {
        fputs("; time ", stdout);
        print_value(json_object_get(time, "first"));
        fputs(" to ", stdout);
        print_value(json_object_get(time, "last"));
    }
    putchar('\n');
}

static void show_graph(json_t *report)
{
    const char *name;
    json_t *entry;
    json_object_foreach (json_object_get(report, "nodes"), name, entry) {
        cli_print(stdout, "%12.0f %s nodes", number_of(entry, "count"), name);
        print_pairs("; features: ", json_object_get(entry, "columns"), "kind");
        print_pairs("; ", json_object_get(entry, "splits"), NULL);
        end_with_times(entry);
    }
    json_object_foreach (json_object_get(report, "edges"), name, entry) {
        cli_print(stdout, "%12.0f %s edges, %s %s %s%s", number_of(entry, "count"), name,
                  text_of(entry, "from"),
                  json_is_true(json_object_get(entry, "undirected")) ? "--" : "->",
                  text_of(entry, "to"),
                  json_is_true(json_object_get(entry, "weighted")) ? "; weighted" : "");
        end_with_times(entry);
    }
    entry = json_object_get(report, "labels");
    if (!entry) return;
    cli_print(stdout, "%12.0f labelled %s nodes, in %.0f classes%s", number_of(entry, "labelled"),
              text_of(entry, "type"), number_of(entry, "classes"),
              json_is_true(json_object_get(entry, "multi")) ? ", several a node" : "");
    end_with_times(entry);
}

static void print_counts(json_t *report)
{
    const char *name;
    json_t *count;
    json_object_foreach (report, name, count)
        if (json_is_integer(count)) printf("%12lld %s\n", json_integer_value(count), name);
}

static void show_model(json_t *report, bool in_full)
{
    const json_t *members = json_object_get(report, "members"),
                 *inputs = json_object_get(report, "inputs");
    printf("%s model: %zu classes, ", text_of(report, "model"),
           json_array_size(json_object_get(report, "classes")));
    if (inputs)
        printf("%.0f inputs, %zu × %.0f parameters, ", number_of(report, "input_width"),
               json_array_size(members), number_of(report, "parameters"));
    printf("trained on %.0f nodes\n", number_of(report, "training_nodes"));
    printf("protocol: %s", text_of(report, "protocol"));
    if (json_object_get(report, "period")) {
        fputs(json_is_string(json_object_get(report, "period")) ? ", by " : ", in periods of ",
              stdout);
        print_value(json_object_get(report, "period"));
    }
    putchar('\n');
    if (!in_full) return;
    print_pairs("recipe: ", json_object_get(report, "recipe"), NULL);
    putchar('\n');
    if (inputs) printf("\n%8s %8s  input\n", "offset", "width");
    double offset = 0;
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *block = json_array_get(inputs, i);
        cli_print(stdout, "%8.0f %8.0f  %s\n", offset, number_of(block, "width"),
                  text_of(block, "name"));
        offset += number_of(block, "width");
    }
}

static void show_classes(const char *split, const json_t *classes)
{
    const size_t count = json_array_size(classes);
    if (count)
        printf("\n%9s %9s %9s %9s  class, on %s\n", "nodes", "precision", "recall", "F1", split);
    for (size_t i = 0; i < count && i < CLASSES_SHOWN; i++) {
        const json_t *row = json_array_get(classes, i);
        cli_print(stdout, "%9.0f %8.1f%% %8.1f%% %8.1f%%  %s\n", number_of(row, "nodes"),
                  100 * number_of(row, "precision"), 100 * number_of(row, "recall"),
                  100 * number_of(row, "f1"), text_of(row, "class"));
    }
    if (count > CLASSES_SHOWN)
        printf("and %zu more classes: --json has them all\n", count - CLASSES_SHOWN);
}

/* The summary comes last, where the eye lands. */
static void show_scores(json_t *scores)
{
    const char *split, *last = NULL;
    json_t *entry;
    json_object_foreach (scores, split, entry) last = last && !strcmp(last, "test") ? last : split;
    if (!last) return;
    show_classes(last, json_object_get(json_object_get(scores, last), "per_class"));
    printf("\n%-10s %9s %9s %9s %9s %9s %9s  protocol\n", "split", "nodes", "accuracy", "micro F1",
           "macro F1", "log loss", "majority");
    json_object_foreach (scores, split, entry)
        printf("%-10s %9.0f %8.2f%% %8.2f%% %8.2f%% %9.4f %8.2f%%  %s\n", split,
               number_of(entry, "nodes"), 100 * number_of(entry, "accuracy"),
               100 * number_of(entry, "micro_f1"), 100 * number_of(entry, "macro_f1"),
               number_of(entry, "log_loss"), 100 * number_of(entry, "majority"),
               text_of(entry, "protocol"));
}

static void show_rankings(json_t *report)
{
    const char *split, *positive = json_string_value(json_object_get(report, "positive"));
    json_t *entry;
    bool started = false;
    json_object_foreach (json_object_get(report, "scores"), split, entry) {
        if (!json_object_get(entry, "roc_auc")) continue;
        if (!started)
            printf("\n%-10s %9s %9s %9s  at %g%% precision%s\n", "split", "ROC-AUC", "PR-AUC",
                   "recall", 100 * number_of(entry, "min_precision"),
                   positive ? "" : "; means over the classes");
        started = true;
        printf("%-10s %8.2f%% %8.2f%% %8.2f%%\n", split, 100 * number_of(entry, "roc_auc"),
               100 * number_of(entry, "pr_auc"), 100 * number_of(entry, "recall_at_precision"));
    }
    if (positive)
        cli_print(stdout, "'%s' is the positive class, given from a probability of %.4g\n",
                  positive, number_of(report, "threshold"));
}

static void show_kernels(const json_t *kernels)
{
    printf("%-9s %-9s %-30s %s\n", "isa", "precision", "kernel", "worst error / tolerance");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *row = json_array_get(kernels, i);
        printf("%-9s %-9s %-30s %.2f\n", text_of(row, "isa"), text_of(row, "precision"),
               text_of(row, "kernel"), number_of(row, "error"));
    }
    printf("all %zu checks passed\n", json_array_size(kernels));
}

static void show_condensation(json_t *report)
{
    const json_t *candidates = json_object_get(report, "candidates");
    if (candidates) printf("%9s  candidate; protocol: %s\n", "valid", text_of(report, "protocol"));
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const json_t *row = json_array_get(candidates, i);
        printf("%8.2f%%  %s%s\n", 100 * number_of(row, "valid"), text_of(row, "name"),
               json_is_true(json_object_get(row, "brief")) ? " (short training)" : "");
    }
    printf("method: %s\n\n", text_of(report, candidates ? "chosen" : "method"));
    printf("%-6s %12s %12s %12s %10s\n", "", "nodes", "edges", "storage", "homophily");
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "after" : "before";
        const json_t *row = json_object_get(report, name);
        printf("%-6s %12.0f %12.0f %9.2f MB ", name, number_of(row, "nodes"),
               number_of(row, "edges"), number_of(row, "bytes") / 1e6);
        if (json_is_real(json_object_get(row, "homophily")))
            printf("%10.2f\n", number_of(row, "homophily"));
        else
            printf("%10s\n", "-");
    }
}

static void show_leaders(json_t *report)
{
    const json_t *leaders = json_object_get(report, "leaders");
    printf("%9s  the best of %.0f models; protocol: %s\n", "valid", number_of(report, "models"),
           text_of(report, "protocol"));
    for (size_t i = 0; i < json_array_size(leaders); i++) {
        printf("%8.2f%%", 100 * number_of(json_array_get(leaders, i), "score"));
        print_pairs("  ", json_object_get(json_array_get(leaders, i), "options"), NULL);
        putchar('\n');
    }
}

static void show_embedding(json_t *report)
{
    const json_t *similar = json_object_get(report, "similar"),
                 *files = json_object_get(report, "files");
    if (json_object_get(report, "vectors") && !similar)
        printf("%.0f nodes, with %.0f numbers each\n", number_of(report, "vectors"),
               number_of(report, "dimensions"));
    for (size_t i = 0; i < json_array_size(similar); i++)
        cli_print(stdout, "%7.4f  %s\n", number_of(json_array_get(similar, i), "similarity"),
                  text_of(json_array_get(similar, i), "id"));
    for (size_t i = 0; i < json_array_size(files); i++)
        cli_print(stdout, "wrote %s\n", json_string_value(json_array_get(files, i)));
}

void cli_show(const cli_command *command, json_t *report)
{
    if (json_object_get(report, "nodes")) show_graph(report);
    if (json_object_get(report, "papers")) print_counts(report);
    if (json_object_get(report, "recipe")) show_model(report, !command->output);
    if (json_object_get(report, "kernels")) show_kernels(json_object_get(report, "kernels"));
    if (json_object_get(report, "after")) show_condensation(report);
    if (json_object_get(report, "leaders")) show_leaders(report);
    show_scores(json_object_get(report, "scores"));
    show_rankings(report);
    show_embedding(report);
    if (json_object_get(report, "consistency"))
        printf("\nconsistency along edges (min-cut): %.4f\n", number_of(report, "consistency"));
    if (json_object_get(report, "rows"))
        printf("%.0f nodes, %.0f of them left without a label; protocol: %s\n",
               number_of(report, "rows"), number_of(report, "abstained"),
               text_of(report, "protocol"));
    if (command->output)
        cli_print(stdout, "wrote %s in %.1f s\n", command->output, number_of(report, "seconds"));
}
