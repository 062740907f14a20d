# One qubit that meets the data in every layer (Pérez-Salinas et al., Quantum 4, 226), on their circle problem.
dataset: {kind: circle, seed: 30}
preprocess: {scale: none}
model: {kind: reuploading, layers: 8}
