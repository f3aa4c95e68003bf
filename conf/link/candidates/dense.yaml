# Nearest aliases under the encoder.
kind: dense
