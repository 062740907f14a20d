"""What the noisy simulator, Aer and IBM hardware share: devices, circuits prepared for them, and counts."""
