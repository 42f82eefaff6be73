"""Trains a graph network from torch_geometric, on batches that all differ in size."""

import torch
from results import make_repeatable, print_digest
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, SAGEConv, global_mean_pool


def random_graph(label: int) -> Data:
    nodes = int(torch.randint(20, 2000, ()))
    edges = torch.randint(nodes, (2, 6 * nodes))
    return Data(x=torch.randn(nodes, 32) + label, edge_index=edges, y=torch.tensor([label]))


make_repeatable()
loader = DataLoader([random_graph(number % 2) for number in range(48)], batch_size=8, shuffle=True)
layers = torch.nn.ModuleList([GCNConv(32, 64), SAGEConv(64, 2)]).cuda()
optimizer, losses = torch.optim.Adam(layers.parameters(), lr=1e-2), []
for _ in range(3):
    for batch in loader:
        batch = batch.to("cuda")
        nodes = layers[1](layers[0](batch.x, batch.edge_index).relu(), batch.edge_index)
        loss = torch.nn.functional.cross_entropy(global_mean_pool(nodes, batch.batch), batch.y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
assert sum(losses[-6:]) < sum(losses[:6]), losses
print_digest(losses, *layers.parameters())
