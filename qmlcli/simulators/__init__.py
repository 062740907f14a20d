"""Arrays in, arrays out: state vectors, density matrices and matrix product states."""
