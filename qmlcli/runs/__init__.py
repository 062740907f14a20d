"""Spec in, result out: the only code that writes result folders."""
