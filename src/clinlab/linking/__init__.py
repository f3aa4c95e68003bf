"""Entity linking: giving each mention a concept of a terminology.

`extraction` turns documents into mentions, and `search` finds their candidates with the retrievers in `retrieve`.
Optionally, `simplify` searches again with an LLM's rewrites, and `rerank` reorders the candidates. Finally,
`composites` splits mentions that name several concepts, and `confidence` estimates how likely each link is to be right.
"""
