"""Tunes a small Llama with LoRA and gradient checkpointing, and merges the adapter."""

import peft
import torch
import transformers
from results import make_repeatable, print_digest

make_repeatable()
config = transformers.LlamaConfig(
    vocab_size=500,
    hidden_size=128,
    intermediate_size=256,
    num_hidden_layers=2,
    num_attention_heads=4,
    use_cache=False,
)
base = transformers.LlamaForCausalLM(config).cuda()
base.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})
adapter = peft.LoraConfig(r=8, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
model = peft.get_peft_model(base, adapter).train()
optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], lr=3e-3)

tokens, losses = torch.randint(500, (8, 48), device="cuda"), []
for _ in range(8):
    optimizer.zero_grad()
    loss = model(input_ids=tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
assert losses[-1] < losses[0], losses

with torch.no_grad():
    tuned = model.eval()(input_ids=tokens).logits
    merged = model.merge_and_unload()(input_ids=tokens).logits
torch.testing.assert_close(merged, tuned, rtol=1e-3, atol=1e-3)
print_digest(losses, merged)
