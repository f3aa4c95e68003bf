# @package _global_
# Central training: all sites' notes in one place, for as many steps as the sites take together.
strategy:
  kind: pooled
  draw: union  # union draws from all examples as one set; per_site draws equally many from each site
