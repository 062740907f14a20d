"""Exact state vectors for batches of rows, with adjoint gradients."""
