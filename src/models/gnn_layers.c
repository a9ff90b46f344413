/* Each graph network as a composition of the tape's layers. The formulas are PyTorch Geometric's.
 */
#include "models/gnn.h"

#include <stdio.h>

enum { NAME_BYTES = 48 };

static const char *named(char out[NAME_BYTES], const char *name, const char *part, int number)
{
    if (number < 0)
        snprintf(out, NAME_BYTES, "%.16s.%s", name, part);
    else
        snprintf(out, NAME_BYTES, "%.16s%s%d", name, part, number);
    return out;
}

/* A product of the layer's input, for the nodes within `hop`. */
static kith_tensor *product(const kith_layer *l, const char *name, int hop,
                            kith_linear_options options)
{
    options.rows = &l->scene->reach.within[hop];
    return kith_linear_parts(l->scene->net, name, l->x.parts, l->x.count, l->width, options);
}

/* A x W + b, in the cheaper order. Sampled batches have far fewer receivers than senders, and the
 * aggregate of a constant is computed only once. */
static kith_tensor *message(const kith_layer *l, const char *name, kith_start start,
                            kith_tensor *onto)
{
    kith_net *net = l->scene->net;
    kith_edges *edges = kith_scene_edges(l->scene, l->hop);
    kith_tensor *x = l->x.parts[0];
    if (!x) return NULL;
    if (l->x.count == 1 && !x->is_sparse &&
        (x->constant || net->varies || x->value.cols <= l->width)) {
        kith_tensor *gathered = kith_scene_gathered(l->scene, x);
        x = gathered ? gathered : kith_aggregate(net, NULL, edges, x, 1, (kith_addend){0});
        return kith_linear_parts(net, name, &x, 1, l->width,
                                 (kith_linear_options){.start = start, .onto = onto});
    }
    x = product(l, name, l->hop + 1, (kith_linear_options){.no_bias = true, .start = start});
    return kith_aggregate(net, name, edges, x, 1, (kith_addend){onto, .bias = true});
}

static kith_tensor *own_product(const kith_layer *l, kith_start start)
{
    return product(l, l->name, l->hop, (kith_linear_options){.start = start, .onto = l->onto});
}

kith_tensor *kith_plain_layer(const kith_layer *l)
{
    return own_product(l, KITH_START_PLAIN);
}

kith_tensor *kith_gcn_layer(const kith_layer *l)
{
    const bool plain = kith_option_is(l->scene->recipe, "preset", "condensed");
    return message(l, l->name, plain ? KITH_START_PLAIN : KITH_START_GLOROT, l->onto);
}

kith_tensor *kith_sage_layer(const kith_layer *l)
{
    char name[NAME_BYTES];
    if (kith_option_is(l->scene->recipe, "aggregator", "gcn")) return kith_gcn_layer(l);
    return message(l, named(name, l->name, "neighbours", -1), KITH_START_PLAIN,
                   kith_plain_layer(l));
}

static kith_attention_options attention_of(const kith_layer *l)
{
    const kith_options *recipe = l->scene->recipe;
    return (kith_attention_options){l->last ? 1 : (int)kith_option_integer(recipe, "heads"),
                                    (float)kith_option_number(recipe, "attention-dropout")};
}

static const kith_linear_options bare = {.no_bias = true, .start = KITH_START_GLOROT};

kith_tensor *kith_gat_layer(const kith_layer *l)
{
    return kith_attend(l->scene->net, l->name, kith_scene_edges(l->scene, l->hop),
                       product(l, l->name, l->hop + 1, bare), attention_of(l),
                       (kith_addend){l->onto, .bias = true});
}

/* Σ T_k(-S) x W_k by Clenshaw's recurrence, which takes the products before the hops. */
kith_tensor *kith_cheb_layer(const kith_layer *l)
{
    kith_net *net = l->scene->net;
    kith_tensor *next = NULL, *after_next = NULL;
    char name[NAME_BYTES];
    for (int k = (int)kith_option_integer(l->scene->recipe, "hops"); k >= 0; k--) {
        kith_tensor *sum = k ? product(l, named(name, l->name, ".term", k), l->hop + k, bare)
                             : own_product(l, KITH_START_GLOROT);
        if (next)
            kith_aggregate(net, NULL, kith_scene_edges(l->scene, l->hop + k), next, k ? -2 : -1,
                           (kith_addend){.onto = sum});
        if (after_next) kith_add_rows(net, sum, after_next, NULL, -1);
        after_next = next;
        next = sum;
    }
    return next;
}

/* Each relation works on its own receivers alone. The relations' biases would reach every node, so
 * the node's own bias stands for them. */
static kith_tensor *sum_relations(const kith_layer *l, bool attends)
{
    kith_net *net = l->scene->net;
    const int kinds = l->scene->stage->kinds;
    kith_tensor *y = own_product(l, KITH_START_GLOROT);
    char name[NAME_BYTES];
    for (int kind = 0; kind < kinds; kind++) {
        kith_relation_edges *relation = &l->scene->relations[l->hop * kinds + kind];
        kith_tensor *h = attends ? kith_take_rows(net, l->x.parts[0], &relation->senders)
                                 : kith_aggregate(net, NULL, &relation->edges, l->x.parts[0], 1,
                                                  (kith_addend){0});
        named(name, l->name, ".relation", kind);
        if (attends && net->varies) {
            h = kith_attend_first(net, name, &relation->edges, h, l->width, attention_of(l));
        } else {
            h = kith_linear_parts(net, name, &h, 1, l->width, bare);
            if (attends)
                h = kith_attend(net, name, &relation->edges, h, attention_of(l), (kith_addend){0});
        }
        kith_add_rows(net, y, h, &relation->receivers, 1);
    }
    return y;
}

kith_tensor *kith_rgcn_layer(const kith_layer *l)
{
    return sum_relations(l, false);
}

kith_tensor *kith_rgat_layer(const kith_layer *l)
{
    return sum_relations(l, true);
}

static kith_transform_steps between_layers(const kith_options *recipe)
{
    return (kith_transform_steps){kith_recipe_norm(recipe), kith_recipe_activation(recipe),
                                  .dropout = (float)kith_option_number(recipe, "dropout")};
}

static kith_tensor *dropped_input(const kith_scene *scene, int index)
{
    return kith_drop(scene->net, scene->inputs[index],
                     (float)kith_option_number(scene->recipe, "input-dropout"));
}

kith_tensor *kith_stack(kith_scene *scene, kith_layer_maker *layer, int stride)
{
    const kith_options *recipe = scene->recipe;
    const int layers = (int)kith_option_integer(recipe, "layers");
    const int depth = kith_recipe_depth(recipe);
    char name[NAME_BYTES], residual[NAME_BYTES];
    kith_layer l = {scene, name, .x.count = scene->input_count, .hop = scene->sampling.hops};
    for (int i = 0; i < l.x.count; i++) l.x.parts[i] = dropped_input(scene, i);
    for (int i = 1;; i++) {
        named(name, "layer", "", i);
        l.last = i == depth;
        l.width = l.last ? scene->classes : kith_option_integer(recipe, "width");
        l.hop -= i <= layers ? stride : 0;
        l.onto = i <= layers && kith_option_is(recipe, "residual", "linear")
                     ? product(&l, named(residual, name, "residual", -1), l.hop,
                               (kith_linear_options){0})
                     : NULL;
        kith_tensor *y = (i <= layers ? layer : kith_plain_layer)(&l);
        if (l.last) return y;

        kith_transform_steps steps = between_layers(recipe);
        if (i > 1 && kith_option_is(recipe, "residual", "identity")) steps.residual = l.x.parts[0];
        l.x = (kith_layer_input){{kith_transform(scene->net, name, y, steps)}, 1};
    }
}

kith_tensor *kith_sgc(kith_scene *scene, kith_layer_maker *layer, int stride)
{
    (void)stride;
    return layer(
        &(kith_layer){scene, "layer1", {{dropped_input(scene, 0)}, 1}, .width = scene->classes});
}

kith_tensor *kith_appnp(kith_scene *scene, kith_layer_maker *layer, int stride)
{
    kith_net *net = scene->net;
    const float alpha = (float)kith_option_number(scene->recipe, "alpha");
    kith_tensor *own = kith_stack(scene, layer, stride), *z = own;
    for (int hop = scene->sampling.hops - 1; hop >= 0; hop--) {
        z = kith_aggregate(net, NULL, kith_scene_edges(scene, hop), z, 1 - alpha, (kith_addend){0});
        kith_add_rows(net, z, own, NULL, alpha);
    }
    return z;
}

kith_tensor *kith_sign(kith_scene *scene, kith_layer_maker *layer, int stride)
{
    kith_tensor *hidden[KITH_MOST_HOPS + 1];
    char name[NAME_BYTES];
    (void)stride;
    for (int k = 0; k < scene->blocks; k++) {
        const kith_layer l = {scene,
                              named(name, "hop", "", k),
                              {{dropped_input(scene, k)}, 1},
                              .width = kith_option_integer(scene->recipe, "width")};
        hidden[k] = kith_transform(scene->net, name, layer(&l), between_layers(scene->recipe));
    }
    return kith_linear_parts(scene->net, "output", hidden, scene->blocks, scene->classes,
                             (kith_linear_options){0});
}
