# @package _global_
# Each note is shown its most similar training notes.
prompting:
  examples: nearest
