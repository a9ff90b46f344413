"""Outputs and gradients of PyTorch Geometric's two-layer networks on an awkward graph."""

import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as geometric
from torch_geometric.data import Data
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.transforms import SIGN

from tests.reference.fixture import coarse, save

NODES, FEATURES, WIDTH, CLASSES, HEADS = 44, 5, 4, 3, 2
BATCH = [0, 1, 2, 5, 17, 40, 43]

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)

# Node 0 is a hub, 1 and 2 are joined three times, 2, 5 and 40 have loops, and 41 to 43 no edges.
pairs = [(0, i) for i in range(1, 38)] + [(1, 2), (1, 2), (2, 1), (2, 2), (5, 5), (40, 40)]
pairs += [(i, i + 1) for i in range(3, 39)] + [(17, 39), (30, 5)]
directed = torch.tensor(pairs).T
weights = coarse(torch.rand(len(pairs)) + 0.5)
mirrored = directed[0] != directed[1]
edges = torch.cat([directed, directed.flip(0)[:, mirrored]], 1)
edge_weights = torch.cat([weights, weights[mirrored]])
relations = [directed.flip(0), directed]  # A relation's first way hears those that it points to.
x = coarse(torch.randn(NODES, FEATURES))
pull = coarse(torch.randn(len(BATCH), CLASSES))


def linear(name, module):
    """Maps kith's names to a parameter and the function that lays it out as kith does."""
    weight = {f"{name}.weight.0": (module.weight, torch.t)}
    return weight if module.bias is None else weight | vector(f"{name}.bias", module.bias)


def vector(name, parameter):
    return {name: (parameter, torch.flatten)}


def attention(name, conv):
    vectors = vector(f"{name}.source", conv.att_src) | vector(f"{name}.target", conv.att_dst)
    return linear(name, conv.lin) | vectors


def plain(name, inputs, outputs, _):
    layer = nn.Linear(inputs, outputs)
    return layer, linear(name, layer)


def gcn(name, inputs, outputs, _):
    conv = geometric.GCNConv(inputs, outputs)
    names = linear(name, conv.lin) | vector(f"{name}.bias", conv.bias)
    return lambda h: conv(h, edges, edge_weights), names


def sage(name, inputs, outputs, _):
    conv = geometric.SAGEConv(inputs, outputs)
    names = linear(name, conv.lin_r) | vector(f"{name}.bias", conv.lin_l.bias)
    names[f"{name}.neighbours.weight.0"] = (conv.lin_l.weight, torch.t)
    return lambda h: conv(h, edges), names


def sage_gcn(name, inputs, outputs, _):
    conv, layer = geometric.SimpleConv("mean", "self_loop"), nn.Linear(inputs, outputs)
    return lambda h: layer(conv(h, edges)), linear(name, layer)


def gat(name, inputs, outputs, heads):
    conv = geometric.GATConv(inputs, outputs // heads, heads)
    return lambda h: conv(h, edges), attention(name, conv) | vector(f"{name}.bias", conv.bias)


def cheb(name, inputs, outputs, _):
    conv = geometric.ChebConv(inputs, outputs, 4)
    names = vector(f"{name}.bias", conv.bias)
    for k, term in enumerate(conv.lins):
        names |= linear(f"{name}.term{k}" if k else name, term)
    return lambda h: conv(h, edges, edge_weights), names


def rgcn(name, inputs, outputs, _):
    conv = geometric.RGCNConv(inputs, outputs, 2)
    names = {f"{name}.weight.0": (conv.root, torch.clone)} | vector(f"{name}.bias", conv.bias)
    for r in range(2):
        names[f"{name}.relation{r}.weight.0"] = (conv.weight, lambda weight, r=r: weight[r])
    kinds = torch.arange(2).repeat_interleave(len(pairs))
    return lambda h: conv(h, torch.cat(relations, 1), kinds), names


def rgat(name, inputs, outputs, heads):
    skip, names = plain(name, inputs, outputs, heads)
    convs = [
        geometric.GATConv(inputs, outputs // heads, heads, add_self_loops=False, bias=False)
        for _ in relations
    ]
    for r, conv in enumerate(convs):
        names |= attention(f"{name}.relation{r}", conv)
    return lambda h: skip(h) + sum(c(h, e) for c, e in zip(convs, relations, strict=True)), names


def stack(layer, activation=functional.relu):
    first, first_names = layer("layer1", FEATURES, WIDTH, HEADS)
    second, second_names = layer("layer2", WIDTH, CLASSES, 1)
    return lambda: second(activation(first(x))), first_names | second_names


def appnp():
    network, names = stack(plain)
    return lambda: geometric.APPNP(5, 0.2)(network(), edges, edge_weights), names


def sgc():
    conv = geometric.SGConv(FEATURES, CLASSES, K=3)
    return lambda: conv(x, edges, edge_weights), linear("layer1", conv.lin)


def sign():
    data = SIGN(2)(Data(x=x, edge_index=edges, edge_weight=edge_weights))
    hops = [nn.Linear(FEATURES, WIDTH) for _ in range(3)]
    output = nn.Linear(3 * WIDTH, CLASSES)
    names = vector("output.bias", output.bias)
    for k, hop in enumerate(hops):
        names |= linear(f"hop{k}", hop)
        names[f"output.weight.{k * WIDTH}"] = (output.weight, lambda w, k=k: w.T.split(WIDTH)[k])
    blocks = list(zip(hops, (data.x, data.x1, data.x2), strict=True))
    return lambda: output(torch.cat([hop(block).relu() for hop, block in blocks], 1)), names


def case(options, network, names):
    for parameter, _ in names.values():
        coarse(nn.init.uniform_(parameter, -0.8, 0.8))
    logits = network()[BATCH]
    (logits * pull).sum().backward()
    return {
        "options": options,
        "parameters": {name: lay_out(p) for name, (p, lay_out) in names.items()},
        "gradients": {name: lay_out(p.grad) for name, (p, lay_out) in names.items()},
        "logits": logits,
    }


def propagation():
    labels = torch.arange(NODES) % CLASSES
    known = torch.arange(NODES) % 4 == 1
    scaled = gcn_norm(edges, edge_weights, NODES, add_self_loops=False)[1]
    return functional.normalize(geometric.LabelPropagation(3, 0.9)(labels, edges, known, scaled), 1)


UNWEIGHTED = {"edge-weights": "ignore"}
ATTENTION = UNWEIGHTED | {"heads": HEADS, "activation": "elu"}
cases = [
    case({"model": "mlp"}, *stack(plain)),
    case({"model": "gcn"}, *stack(gcn)),
    case({"model": "sage"} | UNWEIGHTED, *stack(sage)),
    case({"model": "sage", "aggregator": "gcn"} | UNWEIGHTED, *stack(sage_gcn)),
    case({"model": "gat"} | ATTENTION, *stack(gat, functional.elu)),
    case({"model": "cheb", "hops": 3}, *stack(cheb)),
    case({"model": "appnp", "hops": 5, "alpha": 0.2}, *appnp()),
    case({"model": "sgc", "hops": 3}, *sgc()),
    case({"model": "sign", "hops": 2}, *sign()),
    case({"model": "rgcn"} | UNWEIGHTED, *stack(rgcn)),
    case({"model": "rsage"} | UNWEIGHTED, *stack(rgcn)),
    case({"model": "rgat"} | ATTENTION, *stack(rgat, functional.elu)),
]
save(
    "graph-layers.json",
    {
        "edges": torch.cat([directed.T, weights[:, None]], 1),
        "x": x,
        "batch": BATCH,
        "pull": pull,
        "cases": cases,
        "propagation": propagation(),
    },
)
