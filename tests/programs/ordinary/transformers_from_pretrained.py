"""Loads a small Llama straight onto the GPU, and generates text with it."""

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
)
saved = transformers.LlamaForCausalLM(config).eval()
saved.save_pretrained("llama")
prompt = torch.randint(3, 500, (2, 12))

results = []
for device_map in "cuda", "auto":
    model = transformers.AutoModelForCausalLM.from_pretrained("llama", device_map=device_map)
    assert {each.device.type for each in model.parameters()} == {"cuda"}
    with torch.no_grad():
        logits = model(prompt.cuda()).logits.cpu()
        torch.testing.assert_close(logits, saved(prompt).logits, rtol=1e-3, atol=1e-3)
    tokens = model.generate(prompt.cuda(), min_new_tokens=16, max_new_tokens=16, do_sample=False)
    assert tokens.shape == (2, 28)
    results += logits, tokens
print_digest(*results)
