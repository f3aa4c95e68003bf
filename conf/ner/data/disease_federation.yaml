# @package _global_
# Four public corpora as four sites: ncbi, bc5cdr, chia and neurotrialner. data.include=[ncbi,bc5cdr] picks some.
data:
  kind: disease_federation
  root: null                 # the folder that holds the corpora; without it, what can be downloaded is
