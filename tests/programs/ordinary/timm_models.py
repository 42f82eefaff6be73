"""Trains a ResNet and a vision transformer from timm, in mixed precision."""

import timm
import torch
from results import make_repeatable, print_digest

make_repeatable()
images = torch.randn(16, 3, 64, 64, device="cuda").to(memory_format=torch.channels_last)
labels = torch.randint(10, (16,), device="cuda")

results = []
for name, options in ("resnet18", {}), ("vit_tiny_patch16_224", {"img_size": 64, "depth": 2}):
    model = timm.create_model(name, pretrained=False, num_classes=10, **options)
    model = model.to("cuda", memory_format=torch.channels_last)
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=2e-4), []
    for _ in range(6):
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0], (name, losses)
    results += losses, model.eval()(images)
print_digest(*results)
