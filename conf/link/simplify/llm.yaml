# An LLM rewrites the hard mentions as standard terms, which are searched for too. Choose the model with llm=.
kind: llm
threshold: auto         # mentions whose top similarity is below this are rewritten; auto tunes it on train
combine: merge          # merge, paper or replace: how a rewrite and its mention are searched for
gate: threshold         # learned keeps only the rewrites that a fitted model expects to help
tuning_mentions: 10000  # at most this many training mentions are rewritten for tuning
analyse: false          # also rewrite all other mentions, for the report; it changes no score
examples: fixed         # fixed, or nearest for each mention's most similar training mentions
shots: 4                # examples in a prompt
given_examples: []      # pairs of a mention and its rewrite, in place of examples drawn from train
example_seed: 0         # the seed for drawing the fixed examples
context: 0              # characters of the document that are shown on each side of the mention
concepts: 0             # how many names of the mention's top candidates are shown
instruction: null       # your own wording of the task
max_tokens: 48          # the limit for one answer
