"""Embeds sentences of many lengths with sentence-transformers, and searches among them."""

import random
from pathlib import Path

import transformers
from results import make_repeatable, print_digest
from sentence_transformers import SentenceTransformer

make_repeatable()
words = [first + second for first in "bdfgklmnprst" for second in "aeiou"]
vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
config = transformers.BertConfig(
    vocab_size=len(vocabulary),
    hidden_size=128,
    intermediate_size=256,
    num_hidden_layers=2,
    num_attention_heads=4,
)
folder = Path("bert").resolve()
transformers.BertModel(config).save_pretrained(folder)
(folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
transformers.BertTokenizer.from_pretrained(folder).save_pretrained(folder)

choice = random.Random(0)
sentences = [" ".join(choice.choices(words, k=choice.randint(3, 60))) for _ in range(200)]
model = SentenceTransformer(str(folder), device="cuda")
corpus = model.encode(sentences, batch_size=16, convert_to_tensor=True)
queries = model.encode(sentences[:20], batch_size=7, convert_to_tensor=True)
assert corpus.is_cuda
assert model.similarity(queries, corpus).argmax(dim=1).tolist() == list(range(20))
print_digest(corpus, queries)
