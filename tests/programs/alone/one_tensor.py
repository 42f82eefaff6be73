"""Computes with one tensor."""

import torch

assert torch.ones(1000, device="cuda").sum().item() == 1000
