"""Trained networks: cards and ONNX sessions."""
