"""Connections to a plant's servers, as the live links and the history share them."""
