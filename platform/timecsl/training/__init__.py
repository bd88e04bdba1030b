"""The one training loop, its fast step, packs and checkpoints."""
