"""Autograd, vmap, DTensor and TorchScript, written once for every operator."""
