"""Trains a convolutional network with Lightning and benchmark=True.

cuDNN's fastest algorithm differs between runs, and its last bits with it. So the training is in
double precision, and the digest is of single precision.
"""

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from results import print_digest
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        convolutions = nn.Conv2d(3, 8, 3), nn.Tanh(), nn.Conv2d(8, 8, 3), nn.Tanh()
        self.layers = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(8 * 12 * 12, 4))
        self.losses: list[float] = []

    def training_step(self, batch: list[torch.Tensor], index: int) -> torch.Tensor:
        assert batch[0].is_cuda and torch.backends.cudnn.benchmark
        loss = nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
        self.losses.append(loss.item())
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.05)


lightning.seed_everything(0)
data = TensorDataset(torch.randn(64, 3, 16, 16, dtype=torch.float64), torch.randint(4, (64,)))
model = Classifier().double()
lightning.Trainer(
    accelerator="gpu",
    devices=1,
    benchmark=True,
    precision="64-true",
    max_epochs=4,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    plugins=[LightningEnvironment()],  # or it would start MPI to look for a cluster
).fit(model, DataLoader(data, batch_size=16, pin_memory=True))

assert sum(model.losses[-4:]) < sum(model.losses[:4]), model.losses
print_digest(torch.tensor(model.losses, dtype=torch.float32))
