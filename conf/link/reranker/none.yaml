# No reranking: the candidates keep their order.
kind: none
