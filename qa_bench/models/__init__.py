"""Pretrained models: finding them, loading them and asking them."""
