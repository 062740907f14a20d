"""Estimators, kernels, losses and optimisers. A model never asks which back end it has."""
