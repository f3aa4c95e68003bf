"""Entity linking: retrieve, simplify and rerank."""
