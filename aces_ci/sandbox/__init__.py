"""Sealed containers, and the gateway that reaches a model from them."""
