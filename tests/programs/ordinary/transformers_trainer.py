"""Trains a small GPT-2 with transformers' Trainer."""

import torch
import transformers
from results import make_repeatable, print_digest

make_repeatable()
config = transformers.GPT2Config(
    vocab_size=500, n_positions=64, n_embd=128, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0
)
model = transformers.GPT2LMHeadModel(config)
examples = [{"input_ids": row, "labels": row} for row in torch.randint(20, (64, 64))]
arguments = transformers.TrainingArguments(
    output_dir="trained",
    max_steps=8,
    learning_rate=1e-3,
    per_device_train_batch_size=8,
    logging_steps=1,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
trainer = transformers.Trainer(model=model, args=arguments, train_dataset=examples)
trainer.train()

losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
assert model.device.type == "cuda"
assert losses[-1] < losses[0], losses
print_digest(losses, *model.parameters())
