"""Imports neither PyTorch nor CuPy."""

print("Nothing here needs a GPU.")
